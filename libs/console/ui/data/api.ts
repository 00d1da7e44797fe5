const TOKEN_KEY = 'toolgate.token';
const BASE = `${location.origin}${location.pathname.replace(/\/+$/, '')}/api/`;

export const usesBearerToken = document.documentElement.dataset.auth === 'bearer';

export const signInUrl = decodeURIComponent(document.documentElement.dataset.signIn ?? '');

/** The bearer token of this tab. The application's own front end may put it there. */
export const token = {
  get: () => (usesBearerToken ? sessionStorage.getItem(TOKEN_KEY) : null),
  set: (value: string) => sessionStorage.setItem(TOKEN_KEY, value),
  clear: () => sessionStorage.removeItem(TOKEN_KEY),
};

/**
 * Announces `signed-out` when credentials are refused, `forbidden` when something else is, and
 * `changed` after each attempt to change something.
 */
export const apiEvents = new EventTarget();

export class ApiError extends Error {
  constructor(
    /** 0 if there was no answer. */
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function request(
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Response> {
  const headers = new Headers({ accept: 'application/json' });
  if (token.get()) headers.set('authorization', `Bearer ${token.get()}`);
  if (body) headers.set('content-type', 'application/json');
  const response = await fetch(BASE + path, {
    method: body ? 'POST' : 'GET',
    headers,
    body: JSON.stringify(body),
    redirect: 'manual',
    signal,
  }).catch(() => {
    throw new ApiError(0, 'The server could not be reached.');
  });
  if (response.ok) return response;

  const { message, reason }: Record<string, unknown> = await response.json().catch(() => ({}));
  // A guard that returns false gives a 403, as a missing permission does. `viewer` needs none.
  const isUnknown = response.status === 403 && path === 'viewer' && reason !== 'cross-site';
  // A guard that redirects is sending the browser to a sign-in page.
  if (response.status === 401 || response.type === 'opaqueredirect' || isUnknown) {
    apiEvents.dispatchEvent(new Event('signed-out'));
    throw new ApiError(401, 'You are not signed in.');
  }
  if (response.status === 403 && path !== 'viewer') apiEvents.dispatchEvent(new Event('forbidden'));
  throw new ApiError(
    response.status,
    typeof message === 'string' ? message : `The server answered ${response.status}.`,
  );
}

export async function get<T>(path: string): Promise<T> {
  return (await request(path)).json();
}

export async function post<T>(path: string, body: object): Promise<T> {
  const announce = () => apiEvents.dispatchEvent(new Event('changed'));
  return (await request(path, body).finally(announce)).json();
}

/** Adds the parameters that have a value. */
export function withQuery(path: string, query: Record<string, string | undefined>): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]);
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}
