import { outsideScope } from '../contracts/scope.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';

/** Repeats a job without overlap, and without keeping the process alive. Returns its `stop`. */
export function every(
  intervalMs: number,
  job: { name: string; logger: ToolgateLogger; firstAfterMs?: number; run(): Promise<unknown> },
): () => Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  let running: Promise<void> | undefined;
  let stopped = false;
  let failing = false;

  const tick = async () => {
    try {
      await job.run();
      failing = false;
    } catch (error) {
      // An outage is logged once, not at every tick.
      if (!failing) job.logger.error(`${job.name} failed and will be retried: ${loggable(error)}`);
      failing = true;
    }
    if (!stopped) schedule(intervalMs);
  };
  const schedule = (ms: number) => {
    timer = setTimeout(() => (running = tick()), ms).unref();
  };

  outsideScope(() => schedule(job.firstAfterMs ?? intervalMs));
  return async () => {
    stopped = true;
    clearTimeout(timer);
    await running;
  };
}
