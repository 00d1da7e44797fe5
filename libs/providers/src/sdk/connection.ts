import { ProviderException } from '#core';
import type { LeanResponse } from '../http/lean-response.js';
import { isJsonType } from '../http/response-reader.js';
import { CALLER_SIGNAL, Transport, type TransportInit } from '../http/transport.js';
import { misconfigured, type Endpoint } from './options.js';

/** An SDK client, reduced to posting a ready body. */
export interface Connection {
  /** Resolves to the reply's JSON text or value, or to an async iterable of its chunks. */
  send(body: Buffer, stream: boolean, signal: AbortSignal): Promise<unknown>;
  check?(): void;
  close?(): Promise<void>;
}

type SdkPromise = PromiseLike<unknown> & { asResponse(): Promise<Response> };

/** An SDK resource. It is structural, so that a client from the SDK's other module format fits. */
export interface CreatingResource {
  create(body: never, options: { signal: AbortSignal; maxRetries: 0 }): SdkPromise;
}

/** What the two SDKs' clients share. */
interface SdkClient {
  post(path: string, options: object): SdkPromise;
}

/** The run loop times requests. This only keeps the SDKs' ten minutes out of its way. */
const SDK_TIMEOUT_MS = 60 * 60 * 1000;

/** Stands in for the key of a server that has none. The header is removed before sending. */
const NO_KEY = 'none';

const JSON_HEADERS = { 'content-type': 'application/json' };

/** A server may answer a request for a stream with plain JSON, above all with an error. */
async function bodyOrStream(pending: SdkPromise): Promise<unknown> {
  const response = await pending.asResponse();
  return isJsonType(response.headers.get('content-type')) ? response.text() : pending;
}

/**
 * Goes through a ready client's own method with an object body, which the clients for Azure,
 * Bedrock and Vertex need in order to route a request.
 */
export function clientConnection(resource: CreatingResource): Connection {
  return {
    async send(body, stream, signal) {
      const pending = resource.create(JSON.parse(body.toString()) as never, {
        signal,
        maxRetries: 0,
      });
      return stream ? bodyOrStream(pending) : pending;
    },
  };
}

/** The options that both SDKs are constructed with. */
export type ClientSettings = ReturnType<typeof clientSettings>;

function clientSettings(endpoint: Endpoint, fetch: typeof globalThis.fetch) {
  return {
    baseURL: endpoint.baseURL,
    apiKey: endpoint.apiKey ?? NO_KEY,
    defaultHeaders: endpoint.headers,
    fetch,
    fetchOptions: { redirect: 'manual' as const },
    maxRetries: 0,
    timeout: SDK_TIMEOUT_MS,
    // The SDKs' logs quote requests and replies.
    logLevel: 'off' as const,
  };
}

/** Posts through a client of our own, over the built-in transport or the user's `fetch`. */
export function ownConnection(
  endpoint: Endpoint,
  path: string,
  userFetch: typeof fetch | undefined,
  createClient: (settings: ClientSettings) => SdkClient,
): Connection {
  if (endpoint.missingKey) return keyless(endpoint.missingKey);
  if (userFetch) {
    const client = createClient(clientSettings(endpoint, userFetch));
    return {
      async send(body, stream, signal) {
        const options = { body: body.toString(), headers: JSON_HEADERS, stream, signal };
        const pending = client.post(path, options);
        return stream ? bodyOrStream(pending) : pending;
      },
    };
  }

  return leanConnection(endpoint, path, createClient);
}

/** The key, in a request's init, of a response that has been asked for already. */
const UNDER_WAY = Symbol('underWay');

/**
 * With a fixed key, requests differ only in their body. So the SDK builds the first, and later ones
 * leave with its address and headers. It still reads every stream and every failure.
 */
function leanConnection(
  endpoint: Endpoint,
  path: string,
  createClient: (settings: ClientSettings) => SdkClient,
): Connection {
  const transport = new Transport();
  let first: { url: string; headers: Headers } | undefined;
  const sdkFetch = (url: string, init: TransportInit & { [UNDER_WAY]?: Promise<LeanResponse> }) => {
    if (typeof endpoint.apiKey !== 'function') first ??= { url, headers: init.headers };
    return init[UNDER_WAY] ?? transport.fetch(url, init);
  };
  const client = createClient(clientSettings(endpoint, sdkFetch as unknown as typeof fetch));

  async function viaSdk(
    body: Buffer,
    stream: boolean,
    signal: AbortSignal,
    underWay?: Promise<LeanResponse>,
  ) {
    // It may fail before the SDK asks for it.
    underWay?.catch(() => undefined);
    const fetchOptions = { [CALLER_SIGNAL]: signal, [UNDER_WAY]: underWay };
    const pending = client.post(path, { body, headers: JSON_HEADERS, stream, fetchOptions });
    return stream ? bodyOrStream(pending) : (await pending.asResponse()).text();
  }

  return {
    send(body, stream, signal) {
      const underWay =
        first &&
        transport.fetch(first.url, { headers: first.headers, body, [CALLER_SIGNAL]: signal });
      const handOver = () => viaSdk(body, stream, signal, underWay);
      if (stream || !underWay) return handOver();
      return underWay.then((response) => (response.ok ? response.text() : handOver()), handOver);
    },
    close: () => transport.close(),
  };
}

/** Fails at start-up, not on construction, so that a test can import a module and swap its providers. */
function keyless(remedy: string): Connection {
  const problem = 'There is no API key.';
  return {
    send: () =>
      Promise.reject(new ProviderException('authentication', { hint: `${problem} ${remedy}` })),
    check() {
      throw misconfigured('providers', problem, remedy);
    },
  };
}
