import type { IncomingHttpHeaders } from 'node:http';

/** What the requests of Express and Fastify have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly params: { readonly id: string };
  readonly query: Record<string, unknown>;
  readonly body?: unknown;
}
