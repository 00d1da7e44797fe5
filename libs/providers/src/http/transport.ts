import { Agent, EnvHttpProxyAgent, type Dispatcher } from 'undici';
import { byIdentity } from '../wire/json.js';
import type { LeanResponse } from './lean-response.js';
import { ResponseReader } from './response-reader.js';

/**
 * The key of the caller's signal in a request's init. Given a `signal`, the SDKs derive others from
 * it, which costs more than sending the request.
 */
export const CALLER_SIGNAL = Symbol('callerSignal');

export interface TransportInit {
  readonly headers: Headers;
  readonly body: Buffer;
  readonly [CALLER_SIGNAL]: AbortSignal;
}

const LOOPBACK = new Set(['localhost', '127.0.0.1', '[::1]']);

const headerList = byIdentity((headers: Headers) => [
  ...[...headers].flat(),
  ...(headers.has('accept-encoding') ? [] : ['accept-encoding', 'gzip, br']),
]);

function createDispatcher(hostname: string): Dispatcher {
  // The run loop times requests, and a model can think for longer than undici's five minutes.
  const options = { headersTimeout: 0, bodyTimeout: 0 };
  const { http_proxy, HTTP_PROXY, https_proxy, HTTPS_PROXY } = process.env;
  const proxied = http_proxy || HTTP_PROXY || https_proxy || HTTPS_PROXY;
  return proxied && !LOOPBACK.has(hostname) ? new EnvHttpProxyAgent(options) : new Agent(options);
}

/** A `fetch` for an SDK's POST requests to one host, on undici's dispatcher. It never redirects. */
export class Transport {
  private dispatcher?: Dispatcher;
  private target?: URL;

  readonly fetch = (url: string, init: TransportInit): Promise<LeanResponse> =>
    new Promise((resolve, reject) => {
      const signal = init[CALLER_SIGNAL];
      signal.throwIfAborted();
      if (this.target?.href !== url) this.target = new URL(url);
      const { origin, hostname, pathname, search } = this.target;
      (this.dispatcher ??= createDispatcher(hostname)).dispatch(
        {
          origin,
          path: pathname + search,
          method: 'POST',
          headers: headerList(init.headers),
          body: init.body,
        },
        new ResponseReader(url, signal, resolve, reject),
      );
    });

  /** Ends every connection. A later request opens a new one. */
  async close(): Promise<void> {
    const { dispatcher } = this;
    this.dispatcher = undefined;
    await dispatcher?.destroy();
  }
}
