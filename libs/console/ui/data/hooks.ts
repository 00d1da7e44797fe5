import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { apiEvents, get } from './api.js';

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

export function useApiEvent(
  name: 'signed-out' | 'forbidden' | 'changed',
  listener: () => void,
): void {
  useLayoutEffect(() => {
    apiEvents.addEventListener(name, listener);
    return () => apiEvents.removeEventListener(name, listener);
  }, [name, listener]);
}

/** Keeps something up to date: reloads it at an interval, and whenever the viewer has acted. */
export function useLive(reload: () => void, intervalMs = 4000): void {
  useInterval(reload, intervalMs);
  useApiEvent('changed', reload);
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

/** Loads afresh when `key` changes. Loads never overlap, so an older answer cannot replace a newer. */
export function useLoader<T>(key: string, load: () => Promise<T>): Resource<T> {
  const [, redraw] = useState({});
  const loader = useMemo(() => {
    const state: { data?: T; error?: Error } = {};
    let isLoading = false;
    let isWanted = false;
    async function reload(): Promise<void> {
      isWanted = true;
      if (isLoading) return;
      isLoading = true;
      while (isWanted) {
        isWanted = false;
        await load().then(
          (data) => Object.assign(state, { data, error: undefined }),
          (error: Error) => (state.error = error),
        );
        redraw({});
      }
      isLoading = false;
    }
    return { state, reload: () => void reload() };
  }, [key]);
  useEffect(loader.reload, [loader]);
  return { ...loader.state, reload: loader.reload };
}

export function useResource<T>(path: string): Resource<T> {
  return useLoader(path, () => get<T>(path));
}

/** The time, for a component that shows how long ago or how soon something is. */
export function useNow(intervalMs: number): number {
  const [now, setNow] = useState(Date.now);
  useInterval(() => setNow(Date.now()), intervalMs);
  return now;
}
