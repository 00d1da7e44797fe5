import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from 'node:http';

interface FastifyReply {
  readonly raw: ServerResponse;
  hijack(): void;
  getHeaders(): OutgoingHttpHeaders;
}

/** Express hands over Node's own response, and Fastify wraps it. */
export type HttpResponse = ServerResponse | FastifyReply;

export function rawOf(response: HttpResponse): ServerResponse {
  return 'hijack' in response ? response.raw : response;
}

/** Node's response, past the platform, with the headers that the application has set, such as CORS. */
export function takeOver(response: HttpResponse): ServerResponse {
  if (!('hijack' in response)) return response;
  response.hijack();
  for (const [name, value] of Object.entries(response.getHeaders())) {
    if (value !== undefined) response.raw.setHeader(name, value);
  }
  return response.raw;
}

/** False if a browser says that a page of another origin made the request, and that is not trusted. */
export function isFromTrustedOrigin(
  { origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders,
  trustedOrigins: readonly string[],
): boolean {
  if (origin && trustedOrigins.includes(origin)) return true;
  if (site) return site === 'same-origin' || site === 'none';
  // Browsers leave that header out over plain HTTP, but name the origin of any cross-site call.
  return origin === undefined || (URL.canParse(origin) && new URL(origin).host === host);
}
