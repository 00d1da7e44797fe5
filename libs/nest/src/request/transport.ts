import type { ArgumentsHost } from '@nestjs/common';
import { setMaxListeners } from 'node:events';
import type { ServerResponse } from 'node:http';

/** What the GraphQL drivers put in a resolver's context. */
interface GraphqlContext {
  readonly req?: { readonly res?: unknown };
  readonly res?: unknown;
  readonly reply?: { readonly request?: unknown };
}

/** The HTTP request and response behind a route or a resolver, as the platform has them. */
export function httpOf(host: ArgumentsHost): { request: unknown; response: unknown } | undefined {
  const type = host.getType<string>();
  if (type === 'http') return { request: host.getArgByIndex(0), response: host.getArgByIndex(1) };
  if (type !== 'graphql') return undefined;
  const { req, res, reply } = host.getArgByIndex<GraphqlContext | undefined>(2) ?? {};
  return { request: req ?? reply?.request, response: res ?? reply ?? req?.res };
}

/** Node's own response, which Fastify wraps. */
export function rawResponseOf(host: ArgumentsHost): ServerResponse | undefined {
  const response = httpOf(host)?.response as { raw?: unknown } | undefined;
  const raw = (response?.raw ?? response) as ServerResponse | undefined;
  return typeof raw?.once === 'function' ? raw : undefined;
}

/** Aborts if the client goes away before it has been answered. Work that outlives an answer goes on. */
export function disconnectSignal(host: ArgumentsHost): AbortSignal | undefined {
  const response = rawResponseOf(host);
  if (!response || response.writableEnded) return undefined;
  // HTTP/2 keeps the state of the exchange on its stream.
  const { stream = response } = response as { stream?: { destroyed: boolean } };
  if (stream.destroyed) return AbortSignal.abort();
  const controller = new AbortController();
  response.once('close', () => response.writableEnded || controller.abort());
  // Each operation of the request listens, and there may be many at once.
  setMaxListeners(0, controller.signal);
  return controller.signal;
}
