import { RunInterruptedException, type Interruption } from '../shared/errors/run-exceptions.js';
import { ToolgateException } from '../shared/errors/toolgate-exception.js';

/** Why work must stop: from outside, or because another process has changed the run. */
export type StopCause = Extract<Interruption, 'aborted' | 'shutdown' | 'timeout'> | 'superseded';

/** Thrown at the next safe point once work must stop. */
export class Stopped extends Error {
  constructor(readonly reason: StopCause) {
    super(reason);
  }
}

export function isSuperseded(error: unknown): boolean {
  return error instanceof Stopped && error.reason === 'superseded';
}

/** What a caller is given for anything that was thrown in a run. */
export function toException(error: unknown): ToolgateException {
  if (error instanceof ToolgateException) return error;
  if (error instanceof Stopped && error.reason !== 'superseded')
    return new RunInterruptedException(error.reason);
  return new RunInterruptedException('error', { cause: error });
}

/** Tells work to stop. It does the job of an AbortController at far less cost. */
export class StopSignal {
  reason?: StopCause;
  private listeners: readonly ((reason: StopCause) => void)[] = [];

  trigger(reason: StopCause): void {
    // A shutdown lets tools finish, so the caller can still go away after it.
    if (this.reason && this.reason !== 'shutdown') return;
    this.reason = reason;
    for (const listener of this.listeners) listener(reason);
  }

  throwIfStopped(): void {
    if (this.reason) throw new Stopped(this.reason);
  }

  /** Calls `listener` when work must stop, at once if it already must. Returns its removal. */
  onStop(listener: (reason: StopCause) => void): () => void {
    if (this.reason) listener(this.reason);
    this.listeners = [...this.listeners, listener];
    return () => void (this.listeners = this.listeners.filter((each) => each !== listener));
  }

  /** Waits, or throws `Stopped` as soon as work must stop. */
  async sleep(ms: number): Promise<void> {
    this.throwIfStopped();
    let cancel = () => {};
    await new Promise<unknown>((resolve) => {
      const timer = setTimeout(resolve, ms);
      const forget = this.onStop(resolve);
      cancel = () => (clearTimeout(timer), forget());
    });
    cancel();
    this.throwIfStopped();
  }
}
