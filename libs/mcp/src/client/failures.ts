/** A failure on our side, before the request was sent. */
export class NotSent extends Error {}

/** The server refused a call for its headers or its protocol version, before looking for a tool. */
export class TurnedAway extends Error {
  readonly status = 400;
}

export const HEADER_MISMATCH = -32020;
export const UNSUPPORTED_PROTOCOL_VERSION = -32022;

/** Marks the error that stands in for an answer when a request's stream ends without one. */
export const STREAM_ENDED = Object.freeze({});

/** A connection was never made. */
const CONNECT_CODES = new Set([
  'ECONNREFUSED',
  'ENOTFOUND',
  'EAI_AGAIN',
  'UND_ERR_CONNECT_TIMEOUT',
  'NOT_CONNECTED',
]);

// The SDK loads lazily, so its errors are known by their shape.
interface Failure {
  name?: string;
  code?: unknown;
  status?: number;
  data?: unknown;
  cause?: Failure;
}

function chainOf(error: unknown): Failure[] {
  const chain: Failure[] = [];
  for (let next = error as Failure | undefined; next && chain.length < 5; next = next.cause) {
    chain.push(next);
  }
  return chain;
}

function statusOf(error: unknown): number | undefined {
  const failure = error as Failure | undefined;
  return failure?.name === 'UnauthorizedError' ? 401 : failure?.status;
}

/** Whether the server itself answered with a JSON-RPC error. */
export function isErrorAnswer(error: unknown): error is Error & { code: number } {
  const { code, data, name } = (error ?? {}) as Failure;
  return typeof code === 'number' && data !== STREAM_ENDED && name === 'ProtocolError';
}

/** Whether the request provably reached no tool: it never left, or HTTP turned it away. */
export function neverRan(error: unknown): boolean {
  const status = statusOf(error);
  if (status) return status >= 400 && status < 500 && status !== 408 && status !== 409;
  return (
    error instanceof NotSent || chainOf(error).some(({ code }) => CONNECT_CODES.has(code as string))
  );
}

/** Whether a new connection could help. A lost session is a 404, and on many servers a 400. */
export function needsNewConnection(error: unknown): boolean {
  return neverRan(error) && [undefined, 400, 404].includes(statusOf(error));
}

/** Names a failure by its code. Its text comes from the server, and may hold anything. */
export function codeOf(error: unknown): string {
  if (error instanceof TurnedAway) return error.message;
  const status = statusOf(error);
  if (status) return `HTTP ${status}`;
  if (isErrorAnswer(error)) return `JSON-RPC ${error.code}`;
  const code = chainOf(error).findLast((each) => typeof each.code === 'string')?.code as string;
  return /^[A-Z_]{1,40}$/.test(code) ? code : 'no usable answer';
}
