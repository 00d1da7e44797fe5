import type { FetchLike } from '@modelcontextprotocol/client';
import { fetch, getGlobalDispatcher, type Dispatcher, type RequestInit } from 'undici';
import { HEADER_MISMATCH, TurnedAway, UNSUPPORTED_PROTOCOL_VERSION } from './failures.js';

/** HTTP gives up this long after the SDK has, and so frees the socket that the SDK leaves open. */
const MARGIN_MS = 5000;

/**
 * A `fetch` on the application's dispatcher that bears silence for `longestWait()`. Left alone, it
 * would end any request after five silent minutes, whatever the tool's timeout.
 */
export function httpFetch(longestWait: () => number): FetchLike {
  const dispatch: Dispatcher['dispatch'] = (options, handler) => {
    const limit = longestWait() + MARGIN_MS;
    const patient = { ...options, headersTimeout: limit, bodyTimeout: limit };
    return getGlobalDispatcher().dispatch(patient, handler);
  };
  return async (url, init) => {
    const request = { ...init, dispatcher: { dispatch } } as RequestInit;
    const response = (await fetch(url, request)) as unknown as Response;
    if (response.status === 400 && new Headers(init?.headers).get('mcp-method') === 'tools/call') {
      await throwIfTurnedAway(response);
    }
    return response;
  };
}

/**
 * With HTTP 400, these two errors are given before any tool runs. The SDK would drop the status,
 * and without it they may come from a handler that did its work and then called another server.
 */
async function throwIfTurnedAway(response: Response): Promise<void> {
  const body: unknown = await response
    .clone()
    .json()
    .catch(() => undefined);
  const error = (body as { error?: { code?: unknown } } | null | undefined)?.error;
  if (error?.code === HEADER_MISMATCH || error?.code === UNSUPPORTED_PROTOCOL_VERSION) {
    throw new TurnedAway(`JSON-RPC ${error.code}`, { cause: error });
  }
}
