import type * as Http from '../../../../dist/esm/providers/src/http/transport.js';

// The transport is no public export, so it is taken from the built files.
const { CALLER_SIGNAL, Transport } = (await import(
  new URL('../http/transport.js', import.meta.resolve('toolgate/openai')).href
)) as typeof Http;

/** Toolgate's transport, with the few other members of `fetch` that the peers use. */
export function leanFetch(): typeof fetch {
  const transport = new Transport();
  const never = new AbortController().signal;

  return async (url, { headers, body, signal } = {}) => {
    const response = await transport.fetch(
      url as string,
      {
        headers: headers instanceof Headers ? headers : new Headers(headers),
        body: Buffer.from(body as string),
        [CALLER_SIGNAL]: signal ?? never,
      } as never,
    );
    const text = await response.text();
    const entries = response.headers.entries();
    const reader = () => {
      const chunks = [Buffer.from(text)].values();
      return { read: async () => chunks.next(), cancel() {}, releaseLock() {} };
    };
    return {
      ok: response.ok,
      status: response.status,
      url: response.url,
      headers: Object.assign(response.headers, { [Symbol.iterator]: () => entries.values() }),
      body: { getReader: reader },
      text: async () => text,
    } as unknown as Response;
  };
}
