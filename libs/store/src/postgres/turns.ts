import { within } from './within.js';

/** While one transaction holds a lock, the next can get ready. More would only hold connections. */
const AT_ONCE = 2;

interface Line {
  active: number;
  readonly waiting: Set<() => void>;
}

/** Makes transactions that want the same lock queue here, where waiting takes no connection. */
export class Turns {
  readonly #lines = new Map<string, Line>();

  /** Runs `work` once it has a turn at every key. Keys are taken in order, so none can deadlock. */
  async take<Result>(keys: readonly string[], timeoutMs: number, work: () => Promise<Result>) {
    const deadline = performance.now() + timeoutMs;
    const held: [string, Line][] = [];
    try {
      for (const key of [...new Set(keys)].sort()) {
        const line = this.#lines.get(key) ?? { active: 0, waiting: new Set() };
        this.#lines.set(key, line);
        if (line.active < AT_ONCE) line.active++;
        else await wait(line, Math.max(1, Math.round(deadline - performance.now())));
        held.push([key, line]);
      }
      return await work();
    } finally {
      for (const [key, line] of held) {
        const [next] = line.waiting;
        if (next) next();
        else if (--line.active === 0) this.#lines.delete(key);
      }
    }
  }
}

function wait({ waiting }: Line, timeoutMs: number): Promise<void> {
  let wake: () => void;
  const turn = new Promise<void>((resolve) => {
    wake = () => {
      waiting.delete(wake);
      resolve();
    };
    waiting.add(wake);
  });
  return within(timeoutMs, turn, () => waiting.delete(wake));
}
