import { identityOf, type CommitChanges, type Principal, type Runtime } from '#core';

type Engine = Awaited<ReturnType<Runtime['start']>>;

/** The last call of a series whose outcome was handed over. */
interface Handover {
  readonly turn: number;
  /** Until then, an identical call is a repeat of it. */
  readonly until: number;
}

/**
 * One caller's identical calls. MCP gives a call no identity that outlives its request, so they
 * take numbered turns: all requests of a turn share an idempotency key, and so one run, and the
 * next turn starts only after that run's outcome has been handed over. The last handover is kept
 * as a sealed conversation record, where retention and erasure reach it. Losing it can only make a
 * call rejoin an earlier run, never run twice.
 */
export class CallSeries {
  private readonly key: string;
  private turn = 0;

  constructor(
    private readonly engine: Engine,
    principal: Principal,
    call: { name: string; arguments: string },
  ) {
    const identity = JSON.stringify([identityOf(principal), call.name, call.arguments]);
    this.key = engine.keyring.digest('mcp-series', identity);
  }

  get idempotencyKey(): string {
    return `series ${this.key} ${this.turn}`;
  }

  /** Finds the turn that a call made now belongs to. */
  async join(): Promise<void> {
    const last = await this.lastHandover();
    if (last) this.turn = Date.now() < last.until ? last.turn : last.turn + 1;
  }

  /** Passes over a turn whose run has been pruned or erased, along with its handover. */
  skip(): void {
    this.turn++;
  }

  /** Records that this turn's outcome is being handed over, and gives the time when it ends. */
  async handOver(workflowRunId: string, windowMs: number): Promise<number> {
    const last = await this.lastHandover();
    if (last && last.turn >= this.turn) return last.until;
    // Zero is past on every replica's clock.
    const handover: Handover = { turn: this.turn, until: windowMs && Date.now() + windowMs };
    const { keyring, journals } = this.engine;
    const journal = await journals.load(workflowRunId);
    const sealed = keyring.seal(JSON.stringify(handover), this.place);
    const changes: CommitChanges = {
      saveConversation: { key: this.key, sequence: 0, owner: journal.record.owner, sealed },
    };
    journal.note({ family: 'run', event: 'handed-over' });
    // If this is stale, another request has just recorded the same handover.
    await journal.commit(changes);
    return handover.until;
  }

  private get place(): string {
    return `mcp-series ${this.key}`;
  }

  private async lastHandover(): Promise<Handover | undefined> {
    const { store, keyring } = this.engine;
    const [stored] = await store.findConversation(this.key);
    return stored && JSON.parse(keyring.open(stored.sealed, this.place, 'A record of an MCP call'));
  }
}
