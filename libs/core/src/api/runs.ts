import type { EvidenceRecord } from '../contracts/evidence-record.js';
import {
  samePrincipal,
  sameTenant,
  toPrincipal,
  type PrincipalLike,
} from '../contracts/principal.js';
import { classifyValue, successOutcome, writeOutcome } from '../runner/calls/classify.js';
import { RunStateException, type RunRefusal } from '../shared/errors/run-exceptions.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { checkedChain } from '../journal/evidence-chain.js';
import type { RunJournal } from '../journal/run-journal.js';
import { isOver, parseIdempotencyKey } from '../state/run-state.js';
import {
  cancelRun,
  continueRun,
  readOptionalReason,
  recordAction,
} from '../journal/operator-actions.js';
import { settlesAt, writeOf } from '../state/call-state.js';
import { fromRun } from '../state/describe.js';
import {
  recordCompletion,
  recordCompletionOfPruned,
  recordSettlement,
} from '../journal/write-outcomes.js';
import type { OperationStream } from '../declare/stream.js';
import { runIdOfChallenge, withUnknownOutlook } from '../runner/exceptions.js';
import type { Page, PageRequest } from '../shared/page.js';
import type { MaybePromise } from '../shared/types.js';
import type { Settlement } from '../declare/tool-result.js';
import { approvePermissionOf } from '../declare/tool.js';
import { captureScope } from './caller.js';
import { erasePrincipal, eraseTenant, type ActorOptions, type Erasure } from './erasure.js';
import { streamRun } from './event-stream.js';
import { searchRuns, type ListedRun, type RunFilter } from './run-search.js';
import { describeRun, turnsOf, type Run, type RunTimeline } from './run-views.js';
import type { Runtime } from './runtime.js';
import { tellStory, type RunStory } from './story/story.js';
import { prune } from './services.js';

/** An operator's word on a write whose outcome is unknown. */
export type SettleOptions = Settlement & {
  /** Of the run's tenant, not its requester, and holding the tool's approve permission. */
  readonly operator: PrincipalLike;
  /** Names the write, so that a double click cannot settle the next one. */
  readonly idempotencyKey: string;
  /** How they know. It is kept with the run, and evidence has its digest. */
  readonly reason?: string;
};

function refusal(reason: RunRefusal, { state }: RunJournal): RunStateException {
  return fromRun(new RunStateException(reason), state);
}

/**
 * Reads and continues stored runs. It is a trusted, in-process API: apart from `settle`, it does
 * not check who is asking, so any route in front of it must.
 *
 * @example
 * const { workflowRunId } = await approvals.approve(approvalId, { approver });
 * const answer = await runs.resume<string>(workflowRunId);
 */
export class Runs {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /**
   * Continues a run and gives the operation's result. It is safe to repeat and to race: every
   * caller gets the same result, and a run that still waits throws its suspension again.
   */
  async resume<T = unknown>(
    workflowRunId: string,
    options: { signal?: AbortSignal } = {},
  ): Promise<T> {
    const signals = [options.signal, captureScope('runs.resume').signal?.()];
    const { result } = await this.runtime
      .track(signals, (services, stop) => services.runner.resume(workflowRunId, { stop }))
      .catch(withUnknownOutlook);
    return result as T;
  }

  /** Like `resume`, as a stream. If another caller is continuing the run, only its end is seen. */
  stream<T = unknown>(
    workflowRunId: string,
    options: { signal?: AbortSignal } = {},
  ): OperationStream<T> {
    const scope = captureScope('runs.stream');
    return streamRun(this.runtime.logger, scope, (events, unsubscribed) =>
      this.runtime
        .track([options.signal, scope.signal?.(), unsubscribed], (services, stop) =>
          services.runner.resume(workflowRunId, { stop, events }),
        )
        .catch(withUnknownOutlook),
    );
  }

  /** Continues a run now, if it is ready, with nobody waiting for it. */
  continueInBackground(workflowRunId: string): void {
    this.runtime.continueInBackground(workflowRunId);
  }

  /** A run's status, result, usage and effects. */
  async get(workflowRunId: string): Promise<Run> {
    const services = await this.runtime.start();
    const { journals } = services;
    return describeRun(
      services,
      journals.open(await journals.read(workflowRunId).catch(withUnknownOutlook)),
    );
  }

  /** Like `get`, with the run's model turns and evidence. */
  async timeline(workflowRunId: string): Promise<RunTimeline> {
    const services = await this.runtime.start();
    const stored = await services.journals.read(workflowRunId);
    const journal = services.journals.open(stored);
    const evidence = checkedChain(
      stored.run,
      stored.journal.map((record) => record.evidence).join(''),
    );
    return { ...(await describeRun(services, journal)), turns: turnsOf(journal), evidence };
  }

  /**
   * What happened in a run, in plain words. It holds nothing that a user, a model, a tool or a rule
   * wrote, unless `revealTo` names who will read that. They must be of the run's tenant, and their
   * view is recorded as evidence first.
   *
   * @example
   * const { content, calls } = await runs.story(workflowRunId, { revealTo: operator });
   */
  async story(
    workflowRunId: string,
    options: { revealTo?: PrincipalLike } = {},
  ): Promise<RunStory> {
    const viewer =
      options.revealTo === undefined ? undefined : toPrincipal(options.revealTo, 'viewer');
    return tellStory(await this.runtime.start(), workflowRunId, viewer);
  }

  /**
   * Finds runs of one tenant, newest first. It takes as long in a large store as in a small one.
   *
   * @example
   * const { items } = await runs.list({ tenantId, principalId: 'ann', toolName: 'refund' });
   */
  async list(query: RunFilter & PageRequest = {}): Promise<Page<ListedRun>> {
    return searchRuns(await this.runtime.start(), query);
  }

  /** The id of the run that a `challenge` token was issued for, or nothing if it is not genuine. */
  async verifyChallenge(challenge: string): Promise<string | undefined> {
    return runIdOfChallenge((await this.runtime.withLatestKeys()).keyring, challenge);
  }

  /**
   * Ends a run for good, and closes its approvals. No further write of it starts. One that is under
   * way is recorded when it ends, and an unknown outcome stays to be settled.
   */
  async cancel(
    workflowRunId: string,
    options: { by?: PrincipalLike; reason?: string } = {},
  ): Promise<Run> {
    const by = options.by && toPrincipal(options.by, 'canceller');
    const reason = readOptionalReason(options.reason);
    return this.change(workflowRunId, (journal) => {
      const { status } = journal.state;
      if (status === 'cancelled') return;
      if (isOver(status)) throw refusal('not-parked', journal);
      cancelRun(journal, by, reason);
    });
  }

  /**
   * Hands a run that has stopped to recovery, which takes it as far as it goes with nobody waiting.
   * That is a run that is `interrupted`, waits for its next try, or has an unknown outcome that a
   * retry or `reconcile` may yet settle. Every gate is passed again.
   */
  async continue(
    workflowRunId: string,
    options: { by: PrincipalLike; reason?: string },
  ): Promise<Run> {
    const by = toPrincipal(options?.by, 'operator');
    const reason = readOptionalReason(options.reason);
    return this.change(workflowRunId, (journal) => {
      if (journal.unreadable) throw refusal(journal.unreadable, journal);
      if (journal.state.status === 'cancelled') throw refusal('cancelled', journal);
      if (!continueRun(journal, by, reason)) throw refusal('not-stopped', journal);
    });
  }

  /** Says what became of a write whose outcome is unknown. The run can then go on. */
  async settle(workflowRunId: string, options: SettleOptions): Promise<Run> {
    const operator = toPrincipal(options.operator, 'operator');
    if (typeof options.happened !== 'boolean')
      throw new UsageException('`happened` must be true or false.');
    const reason = readOptionalReason(options.reason);
    const { settings } = await this.runtime.start();
    const result = options.happened
      ? successOutcome(options.result, settings.bounds, true)
      : undefined;

    return this.change(workflowRunId, (journal) => {
      const { state } = journal;
      const { awaitingOperator: unsettled, start } = state;
      if (!sameTenant(operator, start.principal)) throw new RunStateException('not-found');
      if (samePrincipal(operator, start.principal)) throw refusal('own-request', journal);
      if (!unsettled || state.idempotencyKey(unsettled) !== options.idempotencyKey)
        throw refusal('not-in-doubt', journal);
      if (!operator.permissions.includes(approvePermissionOf(unsettled.state.write.intent.tool))) {
        throw refusal('missing-permission', journal);
      }
      if (!result && journal.now() < settlesAt(unsettled, settings.settleGraceMs))
        throw refusal('too-early', journal);
      const actor = recordAction(journal, { action: 'settled', actorId: operator.id, reason });
      recordSettlement(journal, unsettled, result, actor);
    });
  }

  /**
   * Brings the result of a write that returned `ToolResult.Pending`: a value, or a `ToolResult` that
   * says that it failed. It works on any replica, may be repeated, and may come before the tool has
   * returned. Recovery then continues the run.
   *
   * @example
   * await runs.complete(event.idempotencyKey, { payoutId: event.id });
   */
  async complete(idempotencyKey: string, result?: unknown): Promise<Run> {
    const outcome = writeOutcome(
      classifyValue(result),
      (await this.runtime.start()).settings.bounds,
    );
    if (!outcome || result instanceof Error) {
      throw new UsageException(
        'A result must say whether the write happened: give a value, or ToolResult.PermanentFailure.',
      );
    }
    const { runId, index } = parseIdempotencyKey(String(idempotencyKey));
    const { journals } = await this.runtime.start();
    return this.change(runId, async (journal) => {
      if (journal.unreadable) {
        const isItsIntent = ({ event, call }: EvidenceRecord) =>
          event === 'intent' && `${runId}-${call}` === idempotencyKey;
        if (!journals.recordsOf(await journals.read(runId)).some(isItsIntent))
          throw new RunStateException('no-such-write');
        return recordCompletionOfPruned(journal, index, outcome);
      }
      const call = journal.state.calls[index];
      const write = call && writeOf(call);
      // Only its receipt can say what became of a transactional write.
      if (write && !write.intent.receipt && journal.state.idempotencyKey(call) === idempotencyKey)
        recordCompletion(journal, call, write, outcome);
      else throw new RunStateException('no-such-write');
    });
  }

  /** Drops the transcripts and conversations that are past `retentionMs`. A timer also does this. */
  async prune(): Promise<number> {
    return prune(await this.runtime.start());
  }

  /**
   * Erases one principal's transcripts, conversations, cached answers, stored results and queued
   * events. Evidence, usage, effect keys and limits stay, and so do runs that have not ended.
   */
  async erase(principal: PrincipalLike, options: ActorOptions = {}): Promise<Erasure> {
    return erasePrincipal(await this.runtime.start(), principal, options);
  }

  /** Does the same for everyone in a tenant, in short transactions. It may be repeated. */
  async eraseTenant(
    tenantId: string | number | bigint,
    options: ActorOptions = {},
  ): Promise<Erasure> {
    return eraseTenant(await this.runtime.start(), tenantId, options);
  }

  private async change(
    id: string,
    change: (journal: RunJournal) => MaybePromise<void>,
  ): Promise<Run> {
    const services = await this.runtime.start();
    return describeRun(
      services,
      await services.journals.update(id, async (journal) => (await change(journal), journal)),
    );
  }
}
