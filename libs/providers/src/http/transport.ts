import { Agent, EnvHttpProxyAgent, getGlobalDispatcher, type Dispatcher } from 'undici';
import { ConfigurationException } from '#core';
import { BodyReader, type Receiver } from './body-reader.js';
import { ResponseHandler } from './response-handler.js';

/** Where a request goes, and its headers by their lower-case names. */
export interface Envelope {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
}

/** Carries POST requests to one host. It follows no redirect, and sets no time limit. */
export interface Transport {
  /** Resolves to the parsed body, or to `STREAMED` once a stream has ended. */
  post(envelope: Envelope, body: Buffer, receiver: Receiver): Promise<unknown>;
  check?(): void;
  close?(): Promise<void>;
}

const LOOPBACK = new Set(['localhost', '127.0.0.1', '[::1]']);

/**
 * The global dispatcher, if it is the one that undici or Node's `fetch` installs when the
 * application has set none. Those come from several copies of undici, so they are known by name.
 */
const stockDispatcher = [getGlobalDispatcher()].find(
  (found) => found instanceof Agent || /^(Agent|Dispatcher1Wrapper)$/.test(found.constructor.name),
);

/** The environment variable that names the proxy for this address, if one does. */
function proxyVariable({ protocol, hostname }: URL): string | undefined {
  if (LOOPBACK.has(hostname)) return undefined;
  const secure = protocol === 'https:' ? ['https_proxy', 'HTTPS_PROXY'] : [];
  return [...secure, 'http_proxy', 'HTTP_PROXY'].find((name) => process.env[name]);
}

function proxyAgent(variable: string): Dispatcher {
  const proxy = process.env[variable];
  try {
    // Many proxies allow CONNECT only to port 443, so plain requests are sent as they are.
    return new EnvHttpProxyAgent({ httpProxy: proxy, httpsProxy: proxy, proxyTunnel: false });
  } catch {
    // The error would quote the URL, and so its password.
    const problem = 'It is not the URL of a proxy.';
    const remedy =
      'Give one such as http://proxy.internal:3128, with any password percent-encoded.';
    throw new ConfigurationException([{ where: variable, problem, remedy }]);
  }
}

/** Posts through undici's global dispatcher or, if the application set none, the environment's proxy. */
export class DispatcherTransport implements Transport {
  /** Null when the environment names no proxy for this host. */
  private proxy?: Dispatcher | null;

  constructor(private readonly baseURL: URL) {}

  post({ url, headers }: Envelope, body: Buffer, receiver: Receiver): Promise<unknown> {
    return new Promise((resolve, reject) => {
      receiver.signal.throwIfAborted();
      const dispatcher = this.dispatcher();
      const isKnown = dispatcher === stockDispatcher || dispatcher === this.proxy;
      const request = {
        origin: url.origin,
        path: url.pathname + url.search,
        method: 'POST',
        headers: { 'accept-encoding': 'gzip, br', ...headers },
        // The application's dispatcher may keep a body, which the next request would write over.
        body: isKnown ? body : Buffer.from(body),
        // The run loop times requests, and a model can think for longer than undici's five minutes.
        headersTimeout: 0,
        bodyTimeout: 0,
        // A dispatcher that follows redirects would take the prompt and the key elsewhere.
        maxRedirections: 0,
      };
      dispatcher.dispatch(request, new ResponseHandler(receiver, resolve, reject));
    });
  }

  check(): void {
    this.dispatcher();
  }

  /** Ends the connections to the proxy. The global dispatcher is not ours to close. */
  async close(): Promise<void> {
    const { proxy } = this;
    this.proxy = undefined;
    await proxy?.destroy();
  }

  private dispatcher(): Dispatcher {
    const global = getGlobalDispatcher();
    if (global !== stockDispatcher) return global;
    if (this.proxy === undefined) {
      const variable = proxyVariable(this.baseURL);
      this.proxy = variable ? proxyAgent(variable) : null;
    }
    return this.proxy ?? global;
  }
}

/** Posts through the user's `fetch`, which gets what an SDK would give it. */
export function fetchTransport(userFetch: typeof fetch): Transport {
  return {
    async post({ url, headers }, body, receiver) {
      const response = await userFetch(url.href, {
        method: 'POST',
        headers: new Headers(headers),
        body: body.toString(),
        redirect: 'manual',
        signal: receiver.signal,
      });
      receiver.onActivity?.();
      const reader = new BodyReader(response.status, response.headers, receiver);
      for await (const bytes of response.body ?? []) {
        receiver.signal.throwIfAborted();
        receiver.onActivity?.();
        reader.push(bytes);
        if (reader.done) break;
      }
      return reader.end();
    },
  };
}
