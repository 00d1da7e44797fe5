import type { IncomingHttpHeaders } from 'node:http';
import { pipeline, Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { ProviderException } from '#core';
import { LeanResponse } from './lean-response.js';

/** Applies before and after decompression. A stream spends about 300 bytes on each token. */
export const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;

/** The SDKs stop reading at the last event. Waiting this long for the end saves the connection. */
const DRAIN_MS = 250;

const DECODERS = new Map<unknown, () => Transform>([
  ['gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

const tooLarge = () =>
  new ProviderException('invalid-response', {
    hint: `It was larger than ${MAX_RESPONSE_BYTES / 1024 / 1024} MiB.`,
  });

async function* bounded(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    if ((size += chunk.length) > MAX_RESPONSE_BYTES) throw tooLarge();
    yield chunk;
  }
}

/** Whether a response holds one JSON value, as opposed to a stream of events. */
export const isJsonType = (contentType: unknown) => /[/+]json\s*(;|$)/i.test(String(contentType));

/** Receives one response. Plain JSON is gathered; anything else is handed on as it arrives. */
export class ResponseReader implements Dispatcher.DispatchHandler {
  private controller?: Dispatcher.DispatchController;
  private status = 0;
  private headers: IncomingHttpHeaders = {};
  private readonly chunks: Buffer[] = [];
  private stream?: Readable;
  private size = 0;
  private finished = false;

  constructor(
    private readonly url: string,
    private readonly signal: AbortSignal,
    private readonly resolve: (response: LeanResponse) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    signal.addEventListener('abort', this.onAbort);
  }

  private readonly onAbort = () => {
    const error = new DOMException('The request was aborted.', 'AbortError');
    // There is no controller until the connection is up.
    if (this.controller) this.controller.abort(error);
    else this.reject(error);
  };

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.signal.aborted) this.onAbort();
  }

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    headers: IncomingHttpHeaders,
  ): void {
    if (status < 200) return;
    this.status = status;
    this.headers = headers;
    const decoder = DECODERS.get(headers['content-encoding']);
    if (!decoder && isJsonType(headers['content-type'])) return;

    const stream = (this.stream = new Readable({
      read: () => controller.resume(),
      destroy: (error, done) => {
        if (!this.finished) this.drain(controller);
        done(error);
      },
    }));
    // An error that comes before the SDK starts to read is thrown when it does.
    stream.on('error', () => {});
    const body = decoder ? bounded(pipeline(stream, decoder(), () => {})) : stream;
    this.resolve(new LeanResponse(this.url, status, headers, body));
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if ((this.size += chunk.length) > MAX_RESPONSE_BYTES) controller.abort(tooLarge());
    else if (!this.stream) this.chunks.push(chunk);
    else if (!this.stream.destroyed && !this.stream.push(chunk)) controller.pause();
  }

  onResponseEnd(): void {
    this.finish();
    if (this.stream) this.stream.push(null);
    else {
      const body = Buffer.concat(this.chunks, this.size);
      this.resolve(new LeanResponse(this.url, this.status, this.headers, body));
    }
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.finish();
    if (this.stream) this.stream.destroy(error);
    else this.reject(new TypeError('fetch failed', { cause: error }));
  }

  private finish(): void {
    this.finished = true;
    this.signal.removeEventListener('abort', this.onAbort);
  }

  private drain(controller: Dispatcher.DispatchController): void {
    setTimeout(() => this.finished || this.onAbort(), DRAIN_MS).unref();
    controller.resume();
  }
}
