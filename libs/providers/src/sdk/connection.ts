import { ProviderException, type Caller } from '#core';
import type { Receiver } from '../http/body-reader.js';
import { DispatcherTransport, fetchTransport, type Envelope } from '../http/transport.js';
import { misconfigured, type Endpoint } from './options.js';

/** A way to a service, reduced to posting a ready body. */
export interface Connection {
  /** Resolves to the parsed reply, or to `STREAMED` once a stream has ended. */
  send(body: Buffer, receiver: Receiver, caller: Caller | undefined): Promise<unknown>;
  check?(): void;
  close?(): Promise<void>;
}

/** What the two SDKs' clients share. */
interface SdkClient {
  post(path: string, options: object): PromiseLike<unknown>;
}

/** The SDKs tell the service how long they will wait. It is the run loop that times requests. */
const ANNOUNCED_TIMEOUT_MS = 60 * 60 * 1000;

/** Shows where the SDK puts the key, when there is none or it differs for each request. */
const KEY_MARK = 'toolgate-key-goes-here';

/** The options that both SDKs are constructed with. */
export type ClientSettings = ReturnType<typeof clientSettings>;

function clientSettings({ baseURL, apiKey, headers }: Endpoint, fetch: typeof globalThis.fetch) {
  return {
    baseURL,
    apiKey: typeof apiKey === 'string' ? apiKey : KEY_MARK,
    defaultHeaders: headers,
    fetch,
    maxRetries: 0,
    timeout: ANNOUNCED_TIMEOUT_MS,
    // The SDKs' logs quote requests.
    logLevel: 'off' as const,
  };
}

/** Hides variables from a constructor that reads them, and has no option against it. */
function withoutVariables<T>(names: readonly string[], construct: () => T): T {
  const hidden = names.filter((name) => name in process.env);
  const values = Object.fromEntries(hidden.map((name) => [name, process.env[name]]));
  for (const name of hidden) delete process.env[name];
  try {
    return construct();
  } finally {
    Object.assign(process.env, values);
  }
}

const HEADER_VARIABLES = ['OPENAI_CUSTOM_HEADERS', 'ANTHROPIC_CUSTOM_HEADERS'];

/** Returns a function that has the SDK make a request to a `fetch` which only notes it down. */
function envelopeMaker(
  endpoint: Endpoint,
  path: string,
  createClient: (settings: ClientSettings) => SdkClient,
): () => Promise<Envelope> {
  let noted: Envelope;
  const settings = clientSettings(endpoint, (url, init) => {
    noted = {
      url: new URL(url as string),
      headers: Object.fromEntries(new Headers(init?.headers)),
    };
    return Promise.resolve(Response.json({}));
  });
  const hidden = endpoint.ambient ? [] : HEADER_VARIABLES;
  const client = withoutVariables(hidden, () => createClient(settings));
  return async () => {
    await client.post(path, { body: {} });
    return noted;
  };
}

async function withKey(
  envelope: Envelope,
  getKey: () => string | Promise<string>,
): Promise<Envelope> {
  let key: unknown;
  try {
    key = await getKey();
  } catch (cause) {
    throw new ProviderException('authentication', { hint: 'The apiKey function threw.', cause });
  }
  const text = typeof key === 'string' ? key.trim() : '';
  if (!/^[ -~]+$/.test(text)) {
    const hint = 'The apiKey function must return one line of ASCII text.';
    throw new ProviderException('authentication', { hint });
  }
  const headers = Object.entries(envelope.headers).map(([name, value]) => [
    name,
    value.replace(KEY_MARK, () => text),
  ]);
  return { url: envelope.url, headers: Object.fromEntries(headers) };
}

/**
 * Posts over the built-in transport or the user's `fetch`. Requests differ only in their body and
 * perhaps their key, so the SDK is asked once for the address and headers that it would use.
 */
export function ownConnection(
  endpoint: Endpoint,
  path: string,
  userFetch: typeof fetch | undefined,
  createClient: (settings: ClientSettings) => SdkClient,
): Connection {
  if (endpoint.missingKey) return keyless(endpoint.missingKey);
  const { apiKey, baseURL } = endpoint;
  const transport = userFetch
    ? fetchTransport(userFetch)
    : new DispatcherTransport(new URL(baseURL));
  const makeEnvelope = envelopeMaker(endpoint, path, createClient);
  let making: Promise<Envelope> | undefined;
  let fixed: Envelope | undefined;

  async function address(caller: Caller): Promise<Envelope> {
    const envelope = await (making ??= makeEnvelope());
    return typeof apiKey === 'function'
      ? withKey(envelope, () => apiKey(caller))
      : (fixed = envelope);
  }

  return {
    send: (body, receiver, caller = { principal: undefined, attributes: {} }) =>
      fixed
        ? transport.post(fixed, body, receiver)
        : address(caller).then((envelope) => transport.post(envelope, body, receiver)),
    check: () => transport.check?.(),
    close: async () => transport.close?.(),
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
