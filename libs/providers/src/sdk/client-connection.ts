import { STREAMED, type Receiver } from '../http/body-reader.js';
import { tryParse } from '../wire/json.js';
import type { Connection } from './connection.js';

/**
 * An SDK resource. It is structural, so that a client from the SDK's other module format fits, and
 * so does a wrapper, which may return a plain promise.
 */
export interface CreatingResource {
  create(
    body: never,
    options: { signal: AbortSignal; maxRetries: 0 },
  ): PromiseLike<unknown> & { asResponse?(): Promise<Response> };
}

const isJson = (response: Response) =>
  /[/+]json\s*(;|$)/i.test(response.headers.get('content-type') ?? '');

/**
 * Calls a ready client as an application would: `create` with an object, awaited, then iterated.
 * Wrappers watch exactly that, and the clients for Azure, Bedrock and Vertex route by it.
 */
export function clientConnection(
  resource: CreatingResource,
  moreOptions?: (receiver: Receiver) => object,
): Connection {
  return {
    async send(body, receiver) {
      const { signal, onActivity } = receiver;
      const options = { ...moreOptions?.(receiver), signal, maxRetries: 0 as const };
      const pending = resource.create(JSON.parse(body.toString()) as never, options);
      const result = await pending;
      onActivity?.();
      if (typeof result === 'string') return tryParse(result);
      if (!(Symbol.asyncIterator in Object(result))) return result;

      // A server may answer a request for a stream with plain JSON, above all with an error.
      const response = await pending.asResponse?.();
      if (response && isJson(response)) return response.json();
      for await (const chunk of result as AsyncIterable<unknown>) {
        onActivity?.();
        receiver.onChunk(chunk);
      }
      return STREAMED;
    },
  };
}

/**
 * Request options for Anthropic's SDK. It drops pings, which are all that arrives while a model
 * thinks, so a middleware watches the bytes. The run loop's timer then stands in for its own.
 */
export function watchingBytes({ onActivity }: Receiver): object {
  if (!onActivity) return {};
  const watch = async <R>(request: R, next: (request: R) => Promise<Response>) => {
    const response = await next(request);
    if (!response.ok || !(response.body instanceof ReadableStream)) return response;
    const tap = new TransformStream({
      transform(bytes, controller) {
        onActivity();
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body.pipeThrough(tap), response);
  };
  return { middleware: [watch], streamIdleTimeout: null };
}
