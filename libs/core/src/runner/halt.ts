import type { Interruption } from '../shared/errors/run-exceptions.js';

/** Why work must stop: from outside, or because another process has taken the run. */
export type HaltReason = Extract<Interruption, 'aborted' | 'shutdown' | 'timeout'> | 'superseded';

/** Thrown at the next safe point once work must stop. */
export class Halted extends Error {
  constructor(readonly reason: HaltReason) {
    super(reason);
  }
}

/** Tells one caller's work to stop. It does the job of an AbortController at far less cost. */
export class Halt {
  reason?: HaltReason;
  private readonly listeners = new Set<(reason: HaltReason) => void>();

  trigger(reason: HaltReason): void {
    // A shutdown lets tools finish, so the caller can still go away after it.
    if (this.reason && this.reason !== 'shutdown') return;
    this.reason = reason;
    for (const listener of this.listeners) listener(reason);
  }

  check(): void {
    if (this.reason) throw new Halted(this.reason);
  }

  /** Calls `listener` when work must stop, at once if it already must. Returns its removal. */
  onHalt(listener: (reason: HaltReason) => void): () => void {
    if (this.reason) listener(this.reason);
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Waits, or throws `Halted` as soon as work must stop. */
  async sleep(ms: number): Promise<void> {
    this.check();
    let cancel!: () => void;
    await new Promise<unknown>((resolve) => {
      const timer = setTimeout(resolve, ms);
      const forget = this.onHalt(resolve);
      cancel = () => (clearTimeout(timer), forget());
    });
    cancel();
    this.check();
  }
}
