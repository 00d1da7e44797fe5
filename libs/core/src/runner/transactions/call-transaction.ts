import { setTimeout as sleep } from 'node:timers/promises';
import { matchesPinned, samePinnedCall } from '../../policy/pinned-call.js';
import { UsageException } from '../../shared/errors/usage-exception.js';
import { backoff, TIMED_OUT, within } from '../../shared/time.js';
import type { Outcome } from '../../state/entries.js';
import {
  classifyThrown,
  failureOutcome,
  reclassify,
  successOutcome,
  type Ending,
  type Failure,
} from '../calls/classify.js';
import { invokeTool } from '../calls/invoke-tool.js';
import { prepareCall } from '../calls/prepare-call.js';
import type { ClearedCall } from '../calls/review-call.js';
import type { StartGate } from '../calls/start-gate.js';
import { ToolContext } from '../calls/tool-context.js';
import type { LeasedRun } from '../leased-run.js';
import { isAborted, isContention, isViolation } from './database-errors.js';
import { NOT_MADE, type Receipt, type Receipts } from './receipts.js';

/** Contention costs only a rollback and passes quickly, so it gets many quick tries. */
const CONTENTION = { maxAttempts: 50, initialDelayMs: 4, maxDelayMs: 250 };
const TOO_BUSY = 'The database was too busy, so the call changed nothing. It may work later.';

/** How long a transaction is kept open while the store is asked about pauses. */
const GATE_PATIENCE_MS = 200;

/** Thrown through the ORM, to make it roll back. */
const ROLL_BACK = new Error('The tool failed, so its transaction is rolled back.');

/** How one transaction ended. */
type Round =
  | { readonly is: 'decided'; readonly outcome: Outcome; readonly ending?: Ending }
  /** `unreached`: before the tool was called. `lost`: after that, so it may have committed. */
  | { readonly is: 'failed' | 'contended' | 'unreached' | 'lost'; readonly ending: Failure };

const bug = (message: string, cause?: unknown): Failure =>
  failureOf(new UsageException(message, { cause }));
const failureOf = (cause: unknown): Failure => ({
  kind: 'unclassified',
  message: 'The tool failed.',
  cause,
});

/**
 * One attempt at a transactional call: as many transactions as it takes to get a receipt. Each takes
 * the receipt's key before the tool runs, so that at most one of any process commits.
 */
export class CallTransaction {
  /** What the receipt says, if this attempt wrote it or came across it. */
  outcome?: Outcome;
  /** The receipt is that of an earlier attempt. */
  foundReceipt = false;
  calledTool = false;

  constructor(
    private readonly run: LeasedRun,
    private readonly receipts: Receipts,
    private readonly receipt: Receipt,
    private cleared: ClearedCall,
    private readonly gate: StartGate,
  ) {}

  /** It never rejects. */
  async perform(context: ToolContext): Promise<Ending> {
    const { settings } = this.run.context;
    const tries = { contended: 0, others: 0 };
    for (;;) {
      const round = await this.transact(context);
      if (round.is === 'decided') {
        this.foundReceipt = !round.ending;
        this.outcome = round.outcome;
        return round.ending ?? endingOf(round.outcome);
      }
      const { is, ending } = round;
      // A call that a pause kept from starting gets no receipt, so that it can still be made.
      if (is === 'lost' || this.isTooLate(context) || this.gate.obstacle()) return ending;

      const rule = is === 'contended' ? CONTENTION : settings.retry;
      const number = is === 'contended' ? ++tries.contended : ++tries.others;
      const delayMs = Math.ceil(
        backoff(number, rule.initialDelayMs, rule.maxDelayMs) *
          // Transactions that have just collided must not come back together.
          (is === 'contended' ? Math.random() : 1),
      );
      const mayPass = is !== 'failed' || ending.kind === 'transient';
      if (mayPass && number < rule.maxAttempts && 2 * delayMs < this.timeLeft()) {
        await sleep(delayMs);
        if (!(await this.isCancelled()) && (await this.restoreInput())) continue;
      }
      return is === 'unreached' ? ending : this.fail(ending, is === 'contended');
    }
  }

  private async transact(context: ToolContext): Promise<Round> {
    const { receipts, receipt } = this;
    // Set inside the transaction: how the tool ended, and then what that came to.
    const seen: {
      called?: true;
      round?: Round;
      asking?: Promise<unknown>;
      gaveWay?: true;
      isOver?: true;
    } = {};
    try {
      return await receipts.database.transaction(async (tx): Promise<Round> => {
        const place = await receipts.claim(tx, receipt, this.timeLeft());
        if (typeof place !== 'string') return { is: 'decided', outcome: place };
        if (!this.gate.isOpen) {
          // The store may share the pool, and need this very connection in order to answer.
          seen.asking = Promise.resolve(this.gate.pass(() => undefined));
          if ((await within(GATE_PATIENCE_MS, seen.asking)) === TIMED_OUT) seen.gaveWay = true;
        }
        if (seen.gaveWay || seen.isOver || this.isTooLate(context)) throw ROLL_BACK;
        this.calledTool = seen.called = true;
        const round = (seen.round = await this.inside(tx, place, context));
        if (round.is !== 'decided') throw ROLL_BACK;
        return round;
      });
    } catch (error) {
      // A library may report a dropped connection while the work above still waits for the store.
      seen.isOver = true;
      await seen.asking;
      if (seen.gaveWay && !this.gate.obstacle() && !this.isTooLate(context))
        return this.transact(context);
      if (seen.round && seen.round.is !== 'decided') return seen.round;
      if (isContention(error)) return { is: 'contended', ending: failureOf(error) };
      if (!seen.called) return { is: 'unreached', ending: failureOf(error) };
      if (!isViolation(error)) return { is: 'lost', ending: failureOf(error) };
      const ending = await reclassify(classifyThrown(error), this.cleared.tool, this.run);
      return 'message' in ending
        ? { is: 'failed', ending }
        : { is: 'lost', ending: failureOf(error) };
    }
  }

  /**
   * Runs the tool and writes its receipt. It waits for the tool however long that takes: once the
   * transaction has ended, a late statement would commit alone, or land in someone else's.
   */
  private async inside(tx: unknown, place: string, context: ToolContext): Promise<Round> {
    const { run, receipts, receipt } = this;
    ToolContext.setTransaction(context, { tx });
    const ending = await invokeTool(run, this.cleared, context, this.gate);
    ToolContext.setTransaction(context, undefined);

    if (this.isTooLate(context)) {
      const late = failureOf(undefined);
      return { is: 'lost', ending: 'message' in ending ? ending : late };
    }
    if (ending.kind === 'pending')
      return {
        is: 'failed',
        ending: bug('A transactional tool cannot return ToolResult.Pending.'),
      };
    if (ending.kind !== 'success') {
      if (isContention(ending.cause) || isContention(ending.thrown))
        return { is: 'contended', ending };
      return { is: (await this.isConnected(tx)) ? 'failed' : 'lost', ending };
    }

    const outcome = this.marked(successOutcome(ending.value, run.context.settings.bounds, true));
    try {
      if (await receipts.fill(tx, receipt, place, outcome))
        return { is: 'decided', outcome, ending };
      return { is: 'failed', ending: bug('A transactional tool must not end its transaction.') };
    } catch (error) {
      // The commit would have rolled back without a word.
      if (!isAborted(error)) throw error;
      const message =
        'A transactional tool caught the error of a statement and went on, but PostgreSQL had ' +
        'aborted its transaction. Throw the error, or put a savepoint around that statement.';
      return { is: 'failed', ending: bug(message, error) };
    }
  }

  /** A tool that failed because its connection did is run again. */
  private isConnected(tx: unknown): Promise<boolean> {
    return this.receipts.database.query(tx, "select 'yes' as up", []).then(() => true, isAborted);
  }

  /** Writes the failure into the receipt, so that no attempt that is still about can commit. */
  private async fail(ending: Failure, isBusy: boolean): Promise<Ending> {
    const own = ending.kind === 'unclassified' ? NOT_MADE : failureOutcome(ending.message);
    const failure = this.marked(isBusy ? failureOutcome(TOO_BUSY) : own);
    // If the database has gone by now, the call is in doubt like any other.
    this.outcome = await this.receipts.close(this.receipt, failure).catch(() => undefined);
    this.foundReceipt = this.outcome !== failure;
    return ending;
  }

  /** A further transaction has no intent of its own, whose commit a cancellation would refuse. */
  private async isCancelled(): Promise<boolean> {
    const { context, state } = this.run;
    const stored = await context.store.findRun(state.id).catch(() => undefined);
    return stored?.status === 'cancelled';
  }

  /** An ORM's `save` writes into its argument, and the next transaction must start afresh. */
  private async restoreInput(): Promise<boolean> {
    const { call, tool, input, pinned } = this.cleared;
    if (matchesPinned(input, pinned.input)) return true;
    const options = { guards: false, earlier: pinned };
    const fresh = await prepareCall(this.run, call, tool, options).catch(() => undefined);
    if (fresh?.type !== 'prepared' || !samePinnedCall(fresh.pinned, pinned)) return false;
    this.cleared = { ...this.cleared, binding: fresh.binding, input: fresh.input };
    return true;
  }

  /** After a crash, only the receipt would know that an operation inside the tool read untrusted text. */
  private marked(outcome: Outcome): Outcome {
    const { nestedUntrusted } = this.run.state.call(this.cleared.call.index);
    return nestedUntrusted ? { ...outcome, untrusted: true } : outcome;
  }

  private timeLeft(): number {
    return this.receipt.deadline - this.run.journal.now();
  }

  /** A process that was frozen gets here before its timer fires. */
  private isTooLate(context: ToolContext): boolean {
    return ToolContext.isAborted(context) || this.timeLeft() <= 0;
  }
}

function endingOf({ ok, content }: Outcome): Ending {
  return ok ? { kind: 'success', value: undefined } : { kind: 'refused', message: content };
}
