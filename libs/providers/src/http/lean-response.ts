import type { IncomingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';

/** The part of `Headers` that the SDKs read. */
class LeanHeaders {
  constructor(private readonly values: IncomingHttpHeaders) {}

  get(name: string): string | null {
    const value = this.values[name.toLowerCase()];
    return Array.isArray(value) ? value.join(', ') : (value ?? null);
  }

  entries(): [string, string | null][] {
    return Object.keys(this.values).map((name) => [name, this.get(name)]);
  }
}

const utf8 = new TextDecoder();

/** The part of `Response` that the SDKs read, without WHATWG streams. */
export class LeanResponse {
  readonly headers: LeanHeaders;
  readonly ok: boolean;

  constructor(
    readonly url: string,
    readonly status: number,
    headers: IncomingHttpHeaders,
    private readonly content: Buffer | AsyncIterable<Buffer>,
  ) {
    this.headers = new LeanHeaders(headers);
    this.ok = status >= 200 && status < 300;
  }

  /** Null when the whole body has been read already. */
  get body(): AsyncIterable<Buffer> | null {
    return Buffer.isBuffer(this.content) ? null : this.content;
  }

  async text(): Promise<string> {
    return utf8.decode(Buffer.isBuffer(this.content) ? this.content : await buffer(this.content));
  }
}
