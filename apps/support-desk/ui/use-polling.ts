import { useEffect } from 'react';

const INTERVAL_MS = 1500;

/** Runs `task` now, and again a moment after each time that it ends, however it ends. */
export function usePolling(task: () => Promise<void>): void {
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let isMounted = true;
    async function poll() {
      await task().catch(() => {});
      if (isMounted) timer = setTimeout(poll, INTERVAL_MS);
    }
    void poll();
    return () => {
      isMounted = false;
      clearTimeout(timer);
    };
  }, [task]);
}
