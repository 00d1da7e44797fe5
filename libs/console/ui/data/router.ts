import { useLayoutEffect, useState } from 'preact/hooks';
import { withQuery } from './api.js';

export type Query = Readonly<Record<string, string | undefined>>;

/** What `#/<path>/<id>?<query>` says. */
export interface Route {
  readonly path?: string;
  readonly id?: string;
  readonly query: Query;
}

function readRoute(): Route {
  // An id goes into request paths, so it can hold no dot or slash.
  const [, path, id, query] = /^#\/([\w-]+)(?:\/([\w-]+))?\/?(\?.*)?$/.exec(location.hash) ?? [];
  return { path, id, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** A link within the console, such as `hrefOf('runs', { status: 'failed' })`. */
export const hrefOf = (path: string, query: Query = {}) => withQuery(`#/${path}`, query);

/** A link to the current view with another query. */
export const hrefWith = (query: Query) =>
  withQuery(location.hash.split('?')[0] || '#/approvals', query);

const moves = new EventTarget();

export function useRoute(): Route {
  const [route, setRoute] = useState(readRoute);
  useLayoutEffect(() => {
    const follow = () => setRoute(readRoute());
    moves.addEventListener('move', follow);
    return () => moves.removeEventListener('move', follow);
  }, []);
  return route;
}

/** Changes some filters, as a step that Back undoes. The list then starts from its beginning. */
export function setFilters(changes: Query): void {
  const { cursor: _, pages: __, ...filters } = readRoute().query;
  location.hash = hrefWith({ ...filters, ...changes });
}

/** Notes something in the URL, with no step for Back and no scrolling. */
export function noteInUrl(changes: Query): void {
  history.replaceState(history.state, '', hrefWith({ ...readRoute().query, ...changes }));
  moves.dispatchEvent(new Event('move'));
}

const WANTED = 'toolgate.wanted';

/** For a sign-in on another page, which would lose what follows the `#`. */
export const rememberRoute = () => sessionStorage.setItem(WANTED, location.hash);

/** Names this entry of the browser's history. */
function entryKey(): number {
  if (typeof history.state !== 'number') history.replaceState(Math.random(), '');
  return history.state;
}

/** Keeps scrolling to `top` while the view loads and grows, until the viewer does something. */
function scrollWhenLoaded(top: number): () => void {
  const growth = new ResizeObserver(() => scrollTo(0, top));
  const listening = new AbortController();
  const stop = () => (growth.disconnect(), listening.abort());
  for (const name of ['wheel', 'pointerdown', 'keydown'])
    addEventListener(name, stop, { signal: listening.signal });
  setTimeout(stop, 5000);
  if (top > 0) growth.observe(document.body);
  scrollTo(0, top);
  return stop;
}

export function startRouter(): void {
  const wanted = sessionStorage.getItem(WANTED);
  sessionStorage.removeItem(WANTED);
  if (wanted && !location.hash) history.replaceState(null, '', wanted);

  // The browser would restore the position before the view's data is there.
  history.scrollRestoration = 'manual';
  const positions = new Map<number, number>();
  let entry = entryKey();
  let stopScrolling: (() => void) | undefined;
  addEventListener('hashchange', () => {
    stopScrolling?.();
    positions.set(entry, scrollY);
    entry = entryKey();
    moves.dispatchEvent(new Event('move'));
    stopScrolling = scrollWhenLoaded(positions.get(entry) ?? 0);
  });
}
