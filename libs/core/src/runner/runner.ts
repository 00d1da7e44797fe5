import { summarizeFailure } from '../contracts/failure.js';
import { revivePrincipal, type Principal } from '../contracts/principal.js';
import type { ParentCall } from '../contracts/scope.js';
import { canWrite, type CompiledOperation } from '../declare/operation.js';
import { followUpApprovals } from '../journal/follow-ups.js';
import type { RunJournal } from '../journal/run-journal.js';
import { isLeased, tampered, type UnsignedRecord } from '../journal/run-record.js';
import { endRun, expireApprovals, giveUpPlaces } from '../journal/transitions.js';
import { recordUnknown } from '../journal/write-outcomes.js';
import {
  RunInterruptedException,
  RunStateException,
  ToolOutcomeUnknownException,
} from '../shared/errors/run-exceptions.js';
import { StoreException } from '../shared/errors/store-exceptions.js';
import type { Outlook, ToolgateException } from '../shared/errors/toolgate-exception.js';
import { loggable } from '../shared/logger.js';
import { backoff } from '../shared/time.js';
import { goesOnAlone, statusAfterError, type Holder } from '../state/after-error.js';
import { isIn } from '../state/call-state.js';
import { fromRun } from '../state/describe.js';
import { hasOtherVersion, whatIsMissing, type HeldUp } from '../state/held-up.js';
import { wayToSettle } from '../state/next-step.js';
import { isOver, type RunState } from '../state/run-state.js';
import { exceptionFor, withChallenge, withUnknownOutlook } from './exceptions.js';
import { LeasedRun } from './leased-run.js';
import { createJournal, isRetryOf, type RunRequest } from './new-run.js';
import { isStillPaused, putOffIfPaused } from './paused-runs.js';
import { resultOf, type Completion } from './results.js';
import type { RunnerContext } from './runner-context.js';
import { runSteps, situationOf } from './steps.js';
import { isSuperseded, toException, type StopSignal } from './stop-signal.js';
import type { StreamEvents } from './stream-events.js';
import { observe } from './telemetry/spans.js';
import { closeCancelled } from './transactions/transaction-steps.js';
import { keepUnsavedUsage } from './unsaved-usage.js';

const MAX_RETRY_DELAY_MS = 5 * 60_000;
const MAX_UNCONFIRMED_RUNS = 500;

/** Whoever waits for a run. */
export interface Waiter {
  readonly stop: StopSignal;
  /** Present when they stream. */
  readonly events?: StreamEvents;
  /** The requester, when that is who waits: fresher than the stored one. */
  readonly principal?: Principal;
  /** For recovery: see `LeasedRun`. */
  readonly beforeModel?: () => boolean;
  /** The call inside which the run was started. */
  readonly parent?: ParentCall;
}

/** A run that completed. */
export interface Completed {
  readonly result: unknown;
  readonly state: RunState;
}

/** On what terms this process works on a run. */
interface Lease extends Waiter {
  readonly operation: CompiledOperation;
  readonly holder: Holder;
}

/** How one stretch of work ended. Nothing if the run changed under it. */
type Ending =
  Completed | { readonly error: ToolgateException; readonly state: RunState } | undefined;

/**
 * Does all the I/O of runs. `start`, `resume` and `recover` each get a run's lease, and then share
 * one path: `work` keeps the lease, `runSteps` takes the steps, and a last commit stores how the
 * run ended or what it waits for.
 */
export class Runner {
  constructor(private readonly context: RunnerContext) {}

  /** Starts a run, or rejoins the one that has the same idempotency key. */
  async start(request: RunRequest, waiting: Waiter): Promise<Completed> {
    const { operation, principal } = request;
    const journal = createJournal(this.context, request);
    const waiter = { ...waiting, principal, parent: request.parent };
    const lease = { ...waiter, operation, holder: 'caller' } as const;
    waiter.events?.follow(journal.state, operation);
    try {
      // Keys are taken before anything else happens. Without any, the first commit can wait.
      const { requestKey, conversationKey } = journal.record;
      const firstId = (requestKey || conversationKey) && (await this.takeKeys(journal, lease));
      if (firstId) {
        waiter.events?.joined(firstId);
        return await this.resume(firstId, waiter);
      }
      return (await this.work(journal, lease)) ?? (await this.resume(journal.id, waiter));
    } catch (error) {
      throw withChallenge(this.context.keyring, toException(error));
    }
  }

  /**
   * Gets a stored run's result: by continuing it, by waiting for whoever is, or from its journal.
   * Any number of callers, in any number of processes, can do this at once.
   */
  async resume(id: string, waiter: Waiter): Promise<Completed> {
    const { journals, keyring } = this.context;
    let journal = await journals.load(id).catch(withUnknownOutlook);
    try {
      for (let hasWaited = false; ; journal = await journals.load(id)) {
        const { state } = journal;
        if (journal.unreadable) throw new RunStateException(journal.unreadable);
        if (expireApprovals(journal)) {
          await journal.commit();
          continue;
        }
        if (state.status === 'cancelled' && state.unsettled?.state.write.intent.receipt) {
          if (await closeCancelled(this.context, journal)) continue;
        }
        const operation = this.operationOf(journal);
        waiter.events?.follow(state, operation);
        if (state.status === 'completed') {
          waiter.events?.settleRest(state, true);
          if (!operation && !state.start.direct) throw new RunStateException('unknown-operation');
          return { result: await resultOf(this.context, operation, state), state };
        }
        if (this.isLeased(journal.record)) {
          await this.awaitHolder(id, waiter.stop);
          hasWaited = true;
          continue;
        }
        const isStuck =
          !this.isWorthResuming(state, operation, hasWaited) ||
          (await isStillPaused(this.context, journal));
        if (isStuck) throw exceptionFor(keyring, state);
        if (!operation || whatIsMissing(state, operation))
          throw new RunStateException('unknown-operation');

        waiter.stop.throwIfStopped();
        const lease = { ...waiter, operation, holder: 'resumer' } as const;
        const completed = (await takeLease(journal, lease)) && (await this.work(journal, lease));
        if (completed) return completed;
        hasWaited = true;
      }
    } catch (thrown) {
      const error = toException(thrown);
      // The holder of the lease may yet finish the calls that this caller has stopped waiting for.
      if (journal.state.status !== 'running') waiter.events?.settleRest(journal.state, true);
      throw withChallenge(
        keyring,
        error.workflowRunId === id ? error : fromRun(error, journal.state),
      );
    }
  }

  /**
   * Continues a run that nobody waits for, or says why this process cannot. It never waits for
   * another process, and a run's own failure is no error.
   */
  async recover(
    id: string,
    waiter: Waiter,
    onlyIfDue: boolean,
  ): Promise<HeldUp | 'other-version' | undefined> {
    const { settings, journals, lateChanges } = this.context;
    if (lateChanges.has(id)) return undefined;
    let journal = journals.open(await journals.read(id));
    if (journal.unreadable === 'newer-format') return { reason: journal.unreadable };
    const dueForMs = journal.now() - (journal.record.wakeAt ?? Infinity);
    if (onlyIfDue && dueForMs < 0) return undefined;
    const hasExpired = expireApprovals(journal);
    if (followUpApprovals(journal) || hasExpired) {
      await journal.commit();
      journal = await journals.load(id);
    }
    const { state, record } = journal;
    if (state.status === 'cancelled' && !(await closeCancelled(this.context, journal)))
      await this.context.store.setWakeAt(record, journal.now() + 5 * settings.recovery.intervalMs);
    const isOrphan = state.status === 'running' && !this.isLeased(record);
    const isDue =
      isOrphan ||
      state.status === 'ready' ||
      state.status === 'paused' ||
      (['unknown', 'pending'].includes(state.status) && dueForMs >= 0);
    if (!isDue || (await putOffIfPaused(this.context, journal))) return undefined;

    const operation = this.operationOf(journal);
    const missing = whatIsMissing(state, operation);
    if (missing || !operation) return missing;
    // In a rolling deploy, a process with the version that was approved gets the first chance.
    if (dueForMs < settings.leaseMs && hasOtherVersion(state, operation)) return 'other-version';

    // Its caller has seen it fail and may ask again, so it must not start writing now.
    const isLeft = isOrphan && !goesOnAlone(state) && (canWrite(operation) || !!state.start.parent);
    const isExhausted =
      state.recoveries >= settings.recovery.maxAttempts &&
      !state.unsettled?.state.write.intent.receipt;
    const lease = { ...waiter, operation, holder: 'recovery' } as const;
    if (waiter.stop.reason || !(await takeLease(journal, lease))) return undefined;
    if (isLeft || isExhausted) {
      const error = new RunInterruptedException(isLeft ? 'orphaned' : 'recovery-exhausted');
      this.recordError(journal, lease, error, isLeft);
      await journal.commit();
    } else {
      // How it ends is in the journal, and is published as an event.
      await this.work(journal, lease).catch(() => undefined);
    }
    return undefined;
  }

  operationOf({ record, state }: RunJournal): CompiledOperation | undefined {
    return this.context.registry.operationOfRun(record.operation, state.start);
  }

  /**
   * Takes a run whose lease this process has just taken as far as it goes. Gives nothing if another
   * process took the run over, and throws if the run did not complete.
   */
  private async work(leased: RunJournal, lease: Lease): Promise<Completed | undefined> {
    const { operation, stop } = lease;
    const isOurs = sameLease(leased);
    const timeout = setTimeout(() => stop.trigger('timeout'), operation.timeoutMs).unref();
    this.context.pacer.runs++;
    try {
      for (let journal = leased; ;) {
        const { id, state } = journal;
        const span = {
          kind: 'invoke_agent',
          subject: operation.name,
          run: state,
          describe,
        } as const;
        const ending = await observe(span, () => this.workOn(journal, lease));
        if (ending && 'error' in ending) throw ending.error;
        if (ending) return ending;
        // A late result also changes the run, and leaves the lease where it is.
        journal = await this.context.journals.load(id).catch((error: unknown) => {
          const isLost = error instanceof RunStateException && error.reason === 'not-found';
          const lost = isLost && new StoreException('The store has lost the run.');
          throw fromRun(lost || toException(error), state, 'unknown');
        });
        if (!isOurs(journal)) return undefined;
      }
    } finally {
      this.context.pacer.runs--;
      clearTimeout(timeout);
    }
  }

  private async workOn(journal: RunJournal, lease: Lease): Promise<Ending> {
    const { state } = journal;
    const isOurs = sameLease(journal);
    const stored = state.start.principal;
    const principal = lease.principal ?? (stored && revivePrincipal(stored));
    const run = new LeasedRun(this.context, lease.operation, journal, principal, lease);
    const forgetWaiter = lease.stop.onStop((reason) => run.stop.trigger(reason));
    const releaseLease = run.keepLease();
    let completion: Completion;
    let error: ToolgateException | undefined;
    try {
      try {
        completion = await runSteps(run, lease.holder !== 'caller');
      } catch (thrown) {
        if (isSuperseded(thrown) || thrown instanceof StoreException) throw thrown;
        error = toException(thrown);
        this.recordError(journal, lease, error, lease.stop.reason === 'aborted');
      }
      await run.commit();
    } catch (thrown) {
      const recorded = run.recordOutcomeLater?.();
      keepUnsavedUsage(this.context, journal);
      if (isSuperseded(thrown)) {
        await recorded;
        return undefined;
      }
      error = fromRun(toException(thrown), state, outlookWithoutStore(run, lease.holder));
      this.recordErrorLater(journal, isOurs, lease, error);
      lease.events?.settleRest(state, false);
      return { error, state };
    } finally {
      forgetWaiter();
      releaseLease();
    }

    lease.events?.settleRest(state, true);
    if (completion) return { result: completion.result, state };
    if (error && state.status !== 'unknown' && state.status !== 'pending')
      return { error: fromRun(error, state), state };
    const cause =
      run.unknownCause ?? (error instanceof ToolOutcomeUnknownException ? undefined : error);
    return { error: exceptionFor(this.context.keyring, state, cause), state };
  }

  /** Moves a run that an error stopped to the status from which the least is lost. */
  private recordError(
    journal: RunJournal,
    { holder, operation }: Lease,
    error: ToolgateException,
    abandoned: boolean,
  ): void {
    const { state } = journal;
    const { settings } = this.context;
    const { unsettled } = state;
    const { intervalMs } = settings.recovery;
    const retryDelayMs = backoff(
      2 * (state.recoveries + state.setbacks) + 1,
      intervalMs,
      MAX_RETRY_DELAY_MS,
    );
    const canSettle = this.canSettle(state, operation);
    const stop = { error, holder, abandoned, canSettle, now: journal.now(), retryDelayMs };
    const change = statusAfterError(state, stop, settings);

    if (change.status === 'pending') return journal.moveTo(change);
    if (unsettled && change.status === 'unknown') {
      recordUnknown(journal, unsettled.index);
      const effect = state.effects.find(({ status }) => status === 'unknown');
      if (effect && state.announcedUnknown !== unsettled.index)
        journal.announce({ type: 'outcome.unknown', effect });
      return journal.moveTo(change);
    }
    const summary = summarizeFailure(error);
    const fact = { reasonCode: summary.reason ?? summary.error };
    if (change.status === 'interrupted') giveUpPlaces(journal);
    if (isOver(change.status)) endRun(journal, change, fact);
    else journal.moveTo(change, fact);
    if (change.excused && state.setbacks === settings.recovery.maxAttempts) {
      const why = loggable(error);
      this.context.logger.warn(
        `Run ${state.id} is not finished, and is still retried after ${why}`,
      );
    }
  }

  /** Records an error once the store is back, so that recovery does not take the run for an orphan. */
  private recordErrorLater(
    journal: RunJournal,
    isOurs: (latest: RunJournal) => boolean,
    lease: Lease,
    error: ToolgateException,
  ): void {
    const { lateChanges } = this.context;
    // Only the first commits of an outage can have landed without an answer.
    if (journal.record.version === 0 && lateChanges.size >= MAX_UNCONFIRMED_RUNS) return;
    const record = (latest: RunJournal) => {
      if (isOurs(latest)) this.recordError(latest, lease, error, lease.holder === 'caller');
    };
    const hasAskedUnstored = journal.record.version === 0 && journal.state.exposed !== undefined;
    const unstored = hasAskedUnstored ? journal.unstoredPart() : undefined;
    void lateChanges.record(journal.id, 'The interruption', record, unstored);
  }

  /** Stores a new run with its keys, or gives the id of the run that has its idempotency key. */
  private async takeKeys(journal: RunJournal, lease: Lease): Promise<string | undefined> {
    const { journals } = this.context;
    for (;;) {
      lease.stop.throwIfStopped();
      const refusal = await journal.commit().catch((thrown: unknown) => {
        // An earlier request with this key may have done anything.
        const outlook = journal.record.requestKey ? 'unknown' : null;
        const error = fromRun(toException(thrown), journal.state, outlook);
        // The key may belong to another run, so looking this one up would prove nothing.
        if (outlook) error.workflowRunId = undefined;
        this.recordErrorLater(journal, sameLease(journal), lease, error);
        throw error;
      });
      if (!refusal || !('runId' in refusal)) return undefined;
      if (refusal.reason === 'conversation-taken') {
        await this.awaitTurn(refusal.runId, lease);
        continue;
      }
      const first = await journals.load(refusal.runId);
      if (first.record.requestKey !== journal.record.requestKey)
        throw tampered(first.id, 'it is not the run of this key');
      if (!first.unreadable && !isRetryOf(first.state.start, journal.state.start))
        throw fromRun(new RunStateException('idempotency-conflict'), first.state);
      return first.id;
    }
  }

  /** Waits for the run that holds a conversation. One that no process is working on has to let go. */
  private async awaitTurn(holderId: string, { stop, operation }: Lease): Promise<void> {
    const { journals, store } = this.context;
    const giveUpAt = performance.now() + operation.timeoutMs;
    for (let poll = 1; ; poll++) {
      const holder = await store.findRun(holderId);
      if (!holder?.conversationKey) return;
      if (!this.isLeased(holder)) break;
      if (performance.now() > giveUpAt) throw new RunStateException('conversation-busy');
      await stop.sleep(backoff(poll, 4, 250));
    }
    await journals.update(holderId, (holder) => {
      if (!holder.record.conversationKey || this.isLeased(holder.record)) return;
      if (isOver(holder.state.status))
        throw tampered(holderId, 'it is over, yet holds a conversation');
      holder.append({ type: 'released', at: holder.now() });
    });
  }

  /** Whether a run that nobody holds could get further. Those who raced for it share its end. */
  private isWorthResuming(
    state: RunState,
    operation: CompiledOperation | undefined,
    hasWaited: boolean,
  ): boolean {
    if (state.status === 'unknown')
      return !hasWaited && operation !== undefined && this.canSettle(state, operation);
    if (state.status === 'pending') return (state.phase.wakeAt ?? 0) <= this.context.store.now();
    if (state.status === 'interrupted') return !hasWaited || lostItsHolder(state);
    return ['ready', 'running', 'paused'].includes(state.status);
  }

  /** Whether anything but a person could settle the run's unknown write. */
  private canSettle({ unsettled }: RunState, operation: CompiledOperation): boolean {
    if (!unsettled || !isIn(unsettled, 'started', 'unknown')) return false;
    return wayToSettle(unsettled, situationOf(operation, this.context.settings)) !== undefined;
  }

  private isLeased(record: UnsignedRecord): boolean {
    return isLeased(record, this.context.store.now());
  }

  /** Waits, by polling only the row, until a run has stopped or its lease has run out. */
  private async awaitHolder(id: string, stop: StopSignal): Promise<void> {
    for (let poll = 1; ; poll++) {
      await stop.sleep(backoff(poll, 4, 250));
      const record = await this.context.store.findRun(id);
      if (!record || !this.isLeased(record)) return;
    }
  }
}

/** False if someone else gets there first. */
async function takeLease(journal: RunJournal, { holder }: Lease): Promise<boolean> {
  const isOrphan = journal.state.status === 'running';
  journal.moveTo(
    { status: 'running', ...(holder === 'recovery' && { background: true }) },
    { event: isOrphan ? 'recovered' : 'resumed' },
  );
  return !(await journal.commit(isOrphan ? { leaseExpiredBy: journal.now() } : undefined));
}

/** Tests whether a run, as loaded later, is still under the lease that `leased` has just taken. */
function sameLease(leased: RunJournal): (latest: RunJournal) => boolean {
  // A new run takes its lease with its first commit.
  const fence = Math.max(leased.record.fence, 1);
  // A database that loses its last commits can hand out the same fence twice.
  const takenAt = leased.state.phase.at;
  return ({ record, state }) =>
    state.status === 'running' && record.fence === fence && state.phase.at === takenAt;
}

/** The run was interrupted by the troubles of whoever held it, not by its own. */
function lostItsHolder({ abandoned, phase: { failure } }: RunState): boolean {
  return abandoned || failure?.name === 'StoreException' || failure?.fields.reason === 'shutdown';
}

/** What can be promised of a run whose last commit may or may not have landed. */
function outlookWithoutStore({ state, sentIntent }: LeasedRun, holder: Holder): Outlook | null {
  const hasWritten = state.effects.some(({ status }) => status === 'done');
  if (hasWritten || (holder !== 'caller' && goesOnAlone(state))) return 'continues';
  return sentIntent || goesOnAlone(state) ? 'unknown' : null;
}

function describe(ending: Ending) {
  const outcome = ending?.state.status ?? 'superseded';
  const failed =
    ending !== undefined &&
    'error' in ending &&
    !['suspended', 'pending', 'paused'].includes(outcome);
  return { outcome, usage: ending?.state.usage, failed };
}
