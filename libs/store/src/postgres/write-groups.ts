import { setImmediate } from 'node:timers';
import { StoreException } from '#core';
import { errorCode, type Chain } from '../sql/driver.js';
import { shapeOf } from './queries.js';

/** Each size is one more statement for every connection to plan, so there is only one. */
const GROUP_SIZE = 4;

/** The server has rolled the group back over one of its chains: a bad value, a conflict or a wait. */
const ONE_CHAINS_FAULT = /^((21|22|23|40|55)...|57014)$/;

interface Job {
  readonly chain: Chain;
  readonly durable: boolean;
  readonly resolve: (applied: boolean | Promise<boolean>) => void;
}

interface Sender {
  alone(chain: Chain, durable: boolean): Promise<boolean>;
  /** Gives the positions of the chains that applied. */
  together(chains: readonly [Chain, ...Chain[]], durable: boolean): Promise<number[]>;
}

/** Group commit: like writes of one turn of the event loop share a round trip and a transaction. */
export class WriteGroups {
  readonly #waiting = new Map<string, Job[]>();

  constructor(private readonly sender: Sender) {}

  add(chain: Chain, durable: boolean): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.#waiting.size === 0) setImmediate(this.#flush);
      const shape = shapeOf(chain, durable);
      this.#waiting.set(shape, [...(this.#waiting.get(shape) ?? []), { chain, durable, resolve }]);
    });
  }

  readonly #flush = (): void => {
    for (const jobs of this.#waiting.values()) {
      while (jobs.length >= GROUP_SIZE) this.#send(jobs.splice(0, GROUP_SIZE) as [Job, ...Job[]]);
      for (const { chain, durable, resolve } of jobs) resolve(this.sender.alone(chain, durable));
    }
    this.#waiting.clear();
  };

  #send(jobs: readonly [Job, ...Job[]]): void {
    const [{ chain: first, durable }, ...rest] = jobs;
    const sending = this.sender.together([first, ...rest.map(({ chain }) => chain)], durable);
    for (const [position, { chain, resolve }] of jobs.entries()) {
      const alone = (error: unknown) => {
        if (!ONE_CHAINS_FAULT.test(errorCode(error)) && !(error instanceof StoreException))
          throw error;
        return this.sender.alone(chain, durable);
      };
      resolve(sending.then((applied) => applied.includes(position), alone));
    }
  }
}
