import { useEffect, useRef, useState } from 'preact/hooks';
import type { Page } from '#core';
import { apiEvents, get, withQuery } from './api.js';

/** Calls `tick` at an interval while the tab is in view, and when it comes back into view. */
export function useInterval(tick: () => void, intervalMs: number): void {
  const latest = useRef(tick);
  latest.current = tick;
  useEffect(() => {
    const run = () => {
      if (!document.hidden) latest.current();
    };
    const timer = setInterval(run, intervalMs);
    document.addEventListener('visibilitychange', run);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', run);
    };
  }, [intervalMs]);
}

export function useApiEvent(name: 'signed-out' | 'changed', listener: () => void): void {
  useEffect(() => {
    apiEvents.addEventListener(name, listener);
    return () => apiEvents.removeEventListener(name, listener);
  }, [name, listener]);
}

/** Runs one action at a time, and keeps its error. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const running = useRef(false);
  async function run(action: () => Promise<unknown>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const error = await action().then(
      () => undefined,
      (thrown: Error) => thrown,
    );
    running.current = false;
    setState({ busy: false, error });
  }
  return { ...state, run };
}

export interface Resource<T> {
  readonly data?: T;
  readonly error?: Error;
  readonly reload: () => void;
}

/** Loads a path, and again when `occasion` changes. Another path needs another `key`. */
export function useResource<T>(path: string, occasion?: string): Resource<T> {
  const [state, setState] = useState<{ data?: T; error?: Error }>({});
  const reload = () =>
    void get<T>(path).then(
      (data) => setState({ data }),
      (error: Error) => setState(({ data }) => ({ data, error })),
    );
  useEffect(reload, [occasion]);
  return { ...state, reload };
}

export interface List<T> extends Resource<Page<T>> {
  readonly loadMore: () => void;
  /** Adds what has arrived since, at the end. */
  readonly catchUp: () => void;
}

/** A paged list that only ever grows, so that no button moves while someone reaches for it. */
export function useList<T>(
  path: string,
  idOf: (item: T) => string,
  query: Record<string, string> = {},
): List<T> {
  const [state, setState] = useState<{ data?: Page<T>; error?: Error }>({});
  const lastCursor = useRef<string | undefined>(undefined);
  const load = (cursor: string | undefined) =>
    void get<Page<T>>(withQuery(path, { ...query, cursor: (lastCursor.current = cursor) })).then(
      (page) =>
        setState(({ data }) => {
          const known = new Set(data?.items.map(idOf));
          const added = page.items.filter((item) => !known.has(idOf(item)));
          return { data: { ...page, items: [...(data?.items ?? []), ...added] } };
        }),
      (error: Error) => setState(({ data }) => ({ data, error })),
    );
  const reload = () => load(lastCursor.current);
  useEffect(reload, []);
  return {
    ...state,
    reload,
    loadMore: () => load(state.data?.nextCursor),
    catchUp: () => state.data?.nextCursor ?? load(undefined),
  };
}

/** The time, for a component that shows how long ago or how soon something is. */
export function useNow(intervalMs: number): number {
  const [now, setNow] = useState(Date.now);
  useInterval(() => setNow(Date.now()), intervalMs);
  return now;
}

/** The segments after `#/`. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  // Ids go into request paths, so nothing else is taken from a link.
  return /^#\/([\w-]+)(?:\/([\w-]+))?$/.exec(hash)?.slice(1) ?? [];
}
