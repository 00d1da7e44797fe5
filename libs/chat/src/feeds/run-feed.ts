import {
  inScope,
  loggable,
  outsideScope,
  type Exchange,
  type ExchangeCall,
  type Principal,
} from '#core';
import type { Toolgate } from '#standalone';
import { answerOf, isUnderWay } from '../protocol/ui-messages.js';
import type { ShownAnswer } from '../protocol/ui-types.js';
import { Attempt, type AttemptListener } from './attempt.js';

/** How often the row of a run that is elsewhere is read. */
const POLL_MS = 250;
/** How often it is read otherwise, to notice a stop that another replica took. */
const SLOW_POLL_MS = 1000;

/**
 * What this process knows of one run, for all the clients that follow it here. While the run is
 * worked on here, that is each commit and each piece of text. Otherwise it is what the store has.
 * The run does not depend on any client's staying.
 */
export class RunFeed implements AttemptListener {
  /** As last stored. A feed is handed out only once it has this. */
  exchange!: Exchange;
  /** The store could not be read, so nothing more is known. */
  isLost = false;

  private readonly listeners = new Set<() => void>();
  private readonly attempts = new Set<Attempt>();
  /** By position: the calls that have started here since the last commit. A read commits nothing first. */
  private readonly startedCalls = new Map<number, ExchangeCall>();
  /** The text of the reply that is not stored yet. Each reply gets a new list. */
  private pieces: string[] = [];
  private holder?: Attempt;
  /** What has been seen of the model here since the last commit, if anything. */
  private isRetrying?: boolean;
  private shown?: ShownAnswer;
  private commits = 0;
  private versionRead = 0;
  private versionTried = 0;
  private reading: Promise<unknown> = Promise.resolve();
  private timer?: NodeJS.Timeout;
  private hasResumed = false;
  private isClosed = false;
  private isAnnounced = false;

  constructor(
    private readonly toolgate: Toolgate,
    readonly runId: string,
    /** As of their latest request. */
    public owner: Principal,
    private readonly register: (feed: RunFeed, isActive: boolean) => void,
  ) {}

  get answer(): ShownAnswer {
    return (this.shown ??= answerOf(this.current(), this.isRetrying));
  }

  /** The text that follows `answer`. Once a call of the reply has started, `answer` has it. */
  get draft(): readonly string[] {
    return this.startedCalls.size > 0 ? [] : this.pieces;
  }

  /** Nothing more happens unless a person or another system acts. */
  get isAtRest(): boolean {
    return this.attempts.size === 0 && !isUnderWay(this.exchange);
  }

  /** Calls `listener` after changes, at most once in a tick. Gives the function that ends that. */
  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    this.schedule(this.holder ? SLOW_POLL_MS : 0);
    return () => {
      this.listeners.delete(listener);
      this.schedule(POLL_MS);
    };
  }

  /** Resolves when the run has ended, waits, or has to retry. */
  paused(): Promise<void> {
    return new Promise((resolve) => {
      const check = () => {
        const isFollowed = !this.isLost && !this.isClosed;
        if (isFollowed && this.answer.metadata.status === 'working') return;
        forget();
        resolve();
      };
      const forget = this.listen(check);
      check();
    });
  }

  /** Continues the run in this process, so that its text arrives as it is written. */
  resume(): void {
    if (this.attempts.size > 0) return;
    this.hasResumed = true;
    const attempt = new Attempt(() => this);
    attempt.joined(this.runId);
    const scope = { chat: { observer: attempt } };
    outsideScope(() => attempt.run(inScope(scope, () => this.toolgate.runs.stream(this.runId))));
  }

  adopt(attempt: Attempt): void {
    this.attempts.add(attempt);
    this.changed();
  }

  /** Reads the run from the store. Reads are taken in turn, so that none undoes a later one. */
  refresh(): Promise<void> {
    const read = this.reading.then(async () => {
      const { commits } = this;
      const exchange = await this.toolgate.conversations.exchangeOfRun(this.owner, this.runId);
      this.isLost = false;
      if (commits === this.commits) this.show(exchange);
      if (exchange.status !== 'cancelled') return;
      // Its holder would notice only when it next commits or renews its lease.
      this.show(exchange);
      for (const attempt of this.attempts) attempt.abandon();
    });
    this.reading = read.catch(() => undefined);
    return read;
  }

  /** Stops reading the store, which is about to close. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.changed();
    await this.reading;
  }

  committed(attempt: Attempt, exchange: Exchange): void {
    this.commits++;
    this.holder = attempt;
    this.isLost = false;
    // Whatever the model was writing has now been stored, or given up.
    this.pieces = [];
    this.isRetrying = undefined;
    this.show(exchange);
  }

  text(text: string): void {
    this.pieces.push(text);
    if (this.isRetrying === false) this.announce();
    else this.retrying(false);
  }

  retrying(isRetrying = true): void {
    this.isRetrying = isRetrying;
    this.changed();
  }

  started(call: ExchangeCall): void {
    this.startedCalls.set(call.position, call);
    this.retrying(false);
  }

  ended(attempt: Attempt): void {
    this.attempts.delete(attempt);
    if (this.holder === attempt) {
      this.holder = undefined;
      this.pieces = [];
      this.startedCalls.clear();
      this.isRetrying = undefined;
    }
    this.changed();
    if (this.exchange?.status === 'running') this.schedule(0);
  }

  private show(exchange: Exchange): void {
    if (exchange.status !== 'running' || exchange.steps.length !== this.exchange?.steps.length)
      this.pieces = [];
    this.exchange = exchange;
    for (const { position, state } of exchange.steps.flatMap(({ calls }) => calls))
      if (state !== 'queued') this.startedCalls.delete(position);
    this.changed();
  }

  /** The stored exchange, and what has happened here since. */
  private current(): Exchange {
    const { exchange, startedCalls } = this;
    if (exchange.status === 'interrupted' && this.attempts.size > 0)
      return { ...exchange, status: 'running' };
    if (startedCalls.size === 0 || exchange.status !== 'running') return exchange;

    const steps = exchange.steps.map(({ text, calls }) => ({
      text,
      calls: calls.map((call) => startedCalls.get(call.position) ?? call),
    }));
    const known = new Set(steps.flatMap((step) => step.calls));
    const calls = [...startedCalls.values()].filter((call) => !known.has(call));
    if (calls.length > 0) steps.push({ text: this.pieces.join(''), calls });
    return { ...exchange, steps };
  }

  private changed(): void {
    this.shown = undefined;
    this.schedule(this.holder ? SLOW_POLL_MS : POLL_MS);
    this.announce();
  }

  /** Many pieces of text arrive in one read from the model, and leave in one write. */
  private announce(): void {
    if (this.isAnnounced) return;
    this.isAnnounced = true;
    process.nextTick(() => {
      this.isAnnounced = false;
      for (const listener of this.listeners) listener();
    });
  }

  /** Keeps a poll coming for as long as there is a reason to, and the feed registered until then. */
  private schedule(delayMs: number): void {
    const isFollowed = this.listeners.size > 0 && !this.isLost && !this.isAtRest;
    const isActive = !this.isClosed && (this.attempts.size > 0 || isFollowed);
    this.register(this, isActive);
    if (!isActive || delayMs === 0) {
      clearTimeout(this.timer);
      this.timer = undefined;
    }
    if (isActive) this.timer ??= setTimeout(() => void this.poll(), delayMs).unref();
  }

  /** Has a run go on that no process is working on, without waiting for recovery to come round. */
  private moveOn(version: number, isDue: boolean): void {
    const { status, delayed } = this.exchange;
    if (this.attempts.size > 0 || this.isClosed || version === this.versionTried) return;
    if (status === 'ready' && !this.hasResumed && (isDue || !delayed)) this.resume();
    // Recovery counts its attempts, and knows whether a run whose process has died may go on.
    else if (isDue && isUnderWay(this.exchange))
      this.toolgate.runtime.continueInBackground(this.runId);
    else return;
    this.versionTried = version;
  }

  private async poll(): Promise<void> {
    const { timer } = this;
    const { runtime } = this.toolgate;
    let delayMs = POLL_MS;
    try {
      const { store } = await runtime.start();
      const { status, version = -1, wakeAt } = (await store.findRun(this.runId)) ?? {};
      const isHeldHere = this.holder !== undefined && status === 'running';
      if (!isHeldHere && version !== this.versionRead) {
        await this.refresh();
        this.versionRead = version;
      }
      this.moveOn(version, (wakeAt ?? Infinity) <= store.now());
      if (this.holder) delayMs = SLOW_POLL_MS;
    } catch (error) {
      // An attempt finds out for itself whether it can go on.
      if (this.attempts.size === 0 && !this.isClosed) {
        runtime.logger.error(`A chat lost track of run ${this.runId}: ${loggable(error)}`);
        this.isLost = true;
        this.announce();
      }
    }
    if (this.timer === timer) this.timer = undefined;
    this.schedule(delayMs);
  }
}
