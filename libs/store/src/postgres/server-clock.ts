/** How long the monotonic clock is trusted to keep in step with the server's. */
const CHECK_AFTER_MS = 10_000;

/** What the server's clock said at some moment between two readings of `performance.now()`. */
export interface Reading {
  readonly time: number;
  readonly askedAt: number;
  readonly answeredAt: number;
}

/** The server's time, carried forward by the monotonic clock. The wall clock has no part in it. */
export class ServerClock {
  #offset = -Infinity;
  #checked = { monotonic: 0, wall: 0 };

  now(): number {
    return Math.floor(performance.now() + this.#offset);
  }

  /** Moves no further than the reading proves, so a slow answer does no harm. */
  correct({ time, askedAt, answeredAt }: Reading): void {
    this.#offset = Math.min(Math.max(this.#offset, time - answeredAt), time - askedAt);
  }

  /**
   * Says, once, that a new reading is due. The monotonic clock stands still while a machine is
   * suspended, so a jump of the wall clock is a reason to ask too.
   */
  claimCheck(): boolean {
    const [monotonic, wall] = [performance.now(), Date.now()];
    const passed = Math.max(
      monotonic - this.#checked.monotonic,
      Math.abs(wall - this.#checked.wall),
    );
    if (passed < CHECK_AFTER_MS) return false;
    this.#checked = { monotonic, wall };
    return true;
  }
}
