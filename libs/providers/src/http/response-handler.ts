import type { Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { BodyReader, MAX_RESPONSE_BYTES, tooLarge, type Receiver } from './body-reader.js';
import type { ResponseHeaders } from './service-error.js';

/** A reply is whole at its last event. Waiting this long for the body's end saves the connection. */
const DRAIN_MS = 250;

const DECODERS = new Map<unknown, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** Names and values in turn. A successful reply needs only one of them, so none is decoded early. */
class RawHeaders implements ResponseHeaders {
  readonly #raw: readonly Buffer[];

  constructor(raw: readonly Buffer[]) {
    this.#raw = raw;
  }

  get(name: string): string | undefined {
    const at = this.#raw.findIndex(
      (each, i) =>
        i % 2 === 0 && each.length === name.length && String(each).toLowerCase() === name,
    );
    return at < 0 ? undefined : String(this.#raw[at + 1]);
  }
}

/**
 * Receives one response from a dispatcher. It has undici's older set of callbacks, because the
 * global dispatcher can be the one that is built into Node 20 or 22, which knows no others.
 */
export class ResponseHandler implements Dispatcher.DispatchHandler {
  private hangUp?: (error?: Error) => void;
  private body?: BodyReader;
  private decoder?: Transform;
  private size = 0;
  private settled = false;
  private complete = false;

  constructor(
    private readonly receiver: Receiver,
    private readonly resolve: (body: unknown) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    receiver.signal.addEventListener('abort', this.onAbort);
  }

  private readonly onAbort = () => this.fail(this.receiver.signal.reason);

  onConnect(hangUp: (error?: Error) => void): void {
    this.hangUp = hangUp;
    if (this.settled) hangUp();
  }

  onHeaders(status: number, raw: Buffer[]): boolean {
    this.receiver.onActivity?.();
    if (status < 200) return true;
    const headers = new RawHeaders(raw);
    this.body = new BodyReader(status, headers, this.receiver);
    this.decoder = DECODERS.get(headers.get('content-encoding'))?.()
      .on('data', (bytes: Buffer) => this.read(bytes))
      .on('end', () => this.end())
      .on('error', (error) => this.fail(error));
    return true;
  }

  onData(bytes: Buffer): boolean {
    if (this.settled) return true;
    this.receiver.onActivity?.();
    if ((this.size += bytes.length) > MAX_RESPONSE_BYTES) this.fail(tooLarge());
    else if (this.decoder) this.decoder.write(bytes);
    else this.read(bytes);
    return true;
  }

  onComplete(): void {
    this.complete = true;
    if (this.decoder) this.decoder.end();
    else this.end();
  }

  onError(error: Error): void {
    this.complete = true;
    this.fail(error);
  }

  private read(bytes: Buffer): void {
    if (this.settled) return;
    try {
      this.body?.push(bytes);
    } catch (error) {
      return this.fail(error);
    }
    if (!this.body?.done) return;
    this.end();
    setTimeout(() => this.complete || this.hangUp?.(), DRAIN_MS).unref();
  }

  private end(): void {
    if (this.settled) return;
    try {
      this.resolve(this.body?.end());
    } catch (error) {
      this.reject(error);
    }
    this.settle();
  }

  private fail(error: unknown): void {
    if (this.settled) return;
    this.settle();
    this.reject(error);
    if (!this.complete) this.hangUp?.();
  }

  private settle(): void {
    this.settled = true;
    this.decoder?.destroy();
    this.receiver.signal.removeEventListener('abort', this.onAbort);
  }
}
