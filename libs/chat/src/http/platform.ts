import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerResponse } from 'node:http';

/** What the requests of Express and Fastify have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly params: { readonly id: string };
  readonly query: Record<string, unknown>;
  readonly body?: unknown;
}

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

/** Sends the head past the platform, with the headers that the application has set, such as CORS. */
export function writeHead(response: HttpResponse, headers: OutgoingHttpHeaders): void {
  if ('hijack' in response) {
    response.hijack();
    response.raw.writeHead(200, { ...response.getHeaders(), ...headers });
  } else response.writeHead(200, headers);
}
