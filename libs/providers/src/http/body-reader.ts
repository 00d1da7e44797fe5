import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { ProviderException } from '#core';
import { fieldsOf, tryParse } from '../wire/json.js';
import { ServiceError, type ResponseHeaders } from './service-error.js';

/** Applies before and after decompression. A stream spends about 300 bytes on each token. */
export const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;

export const tooLarge = () =>
  new ProviderException('invalid-response', {
    hint: `It was larger than ${MAX_RESPONSE_BYTES / 1024 / 1024} MiB.`,
  });

/** Stands for the body of a reply that went to `onChunk`. */
export const STREAMED = Symbol('streamed');

/** Whoever waits for a reply. */
export interface Receiver {
  /** Whether a stream was asked for. */
  readonly stream: boolean;
  readonly signal: AbortSignal;
  /** Called whenever bytes arrive, keep-alive comments and padding included. */
  readonly onActivity: (() => void) | undefined;
  /** Takes each parsed event of a stream. What it throws ends the request. */
  onChunk(chunk: unknown): void;
}

const utf8 = new TextDecoder();

/** The first byte that is neither white space nor part of a byte order mark. */
function firstSignificant(bytes: Uint8Array): number | undefined {
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i] ?? 0;
    if (byte > 0x20 && byte < 0x80) return byte;
  }
  return undefined;
}

/**
 * Reads one response's body, as one JSON value or as server-sent events. Its first character says
 * which: servers answer a request for either with the other, and label both wrongly.
 */
export class BodyReader {
  /** The stream has said that nothing follows. */
  done = false;
  private readonly gathered: Uint8Array[] = [];
  private size = 0;
  private undecided: boolean;
  private feed?: (bytes: Uint8Array) => void;
  private ended = false;

  constructor(
    private readonly status: number,
    private readonly headers: ResponseHeaders,
    private readonly receiver: Receiver,
  ) {
    this.undecided = status < 300;
  }

  push(bytes: Uint8Array): void {
    if ((this.size += bytes.length) > MAX_RESPONSE_BYTES) throw tooLarge();
    if (this.undecided) this.decide(firstSignificant(bytes));
    if (this.feed) this.feed(bytes);
    else this.gathered.push(bytes);
  }

  /** Returns the parsed body or `STREAMED`, and throws a `ServiceError` for a failure. */
  end(): unknown {
    this.ended = true;
    // Some servers leave out the blank line after the last event.
    this.feed?.(Buffer.from('\n\n'));
    if (this.feed || (this.undecided && this.receiver.stream)) return STREAMED;
    const { gathered } = this;
    const text = utf8.decode(gathered.length === 1 ? gathered[0] : Buffer.concat(gathered));
    const body = tryParse(text);
    if (this.status >= 300) throw new ServiceError(body ?? text, this.status, this.headers);
    return body;
  }

  private decide(firstByte: number | undefined): void {
    if (firstByte === undefined) return;
    this.undecided = false;
    const first = String.fromCharCode(firstByte);
    // A stream opens with a comment, `data` or `event`, and rarely with another field.
    if (this.receiver.stream ? '{[<'.includes(first) : !':de'.includes(first)) return;
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: (event) => this.onEvent(event),
      // Older builds of llama.cpp report a failure in a field of their own.
      onError: ({ field, value = '' }) => {
        if (field === 'error') this.onEvent({ event: field, data: value });
      },
    });
    this.feed = (bytes) => parser.feed(decoder.decode(bytes, { stream: true }));
    for (const bytes of this.gathered.splice(0)) this.feed(bytes);
  }

  private onEvent({ event, data }: EventSourceMessage): void {
    this.done ||= data.startsWith('[DONE]');
    if (this.done || event === 'ping' || data === '') return;
    const chunk = tryParse(data);
    if (event === 'error' || fieldsOf(chunk).error) throw new ServiceError(chunk ?? data);
    if (chunk !== undefined) this.receiver.onChunk(chunk);
    else if (this.ended) throw new ProviderException('incomplete-stream');
    else throw new ProviderException('invalid-response', { hint: 'It was not valid JSON.' });
  }
}
