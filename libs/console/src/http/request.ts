import type { IncomingHttpHeaders } from 'node:http';
import type { ExecutionContext } from '@nestjs/common';

/** What the requests of Express and Fastify have in common. */
export interface HttpRequest {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly params: Record<string, string | undefined>;
  readonly query: Record<string, unknown>;
  readonly body?: unknown;
}

export const requestOf = (context: ExecutionContext) =>
  context.switchToHttp().getRequest<HttpRequest>();
