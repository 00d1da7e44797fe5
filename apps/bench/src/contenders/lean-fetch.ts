import type * as Undici from 'undici';
import { createRequire } from 'node:module';

// The copy that Toolgate's providers use.
const { request } = createRequire(import.meta.resolve('toolgate'))('undici') as typeof Undici;

/** A bare undici request, with the few members of `fetch` that the peers use. */
export function leanFetch(): typeof fetch {
  return async (url, { headers, body, signal } = {}) => {
    const response = await request(url as string, {
      method: 'POST',
      headers: Object.fromEntries(headers instanceof Headers ? headers : new Headers(headers)),
      body: body as string,
      signal,
    });
    const text = await response.body.text();
    const reader = () => {
      const chunks = [Buffer.from(text)].values();
      return { read: async () => chunks.next(), cancel() {}, releaseLock() {} };
    };
    return {
      ok: response.statusCode < 300,
      status: response.statusCode,
      url,
      headers: new Map(Object.entries(response.headers)),
      body: { getReader: reader },
      text: async () => text,
    } as unknown as Response;
  };
}
