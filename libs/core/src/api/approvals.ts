import type { Approval } from '../contracts/approval.js';
import {
  samePrincipal,
  sameTenant,
  toPrincipal,
  type Principal,
  type PrincipalLike,
} from '../contracts/principal.js';
import {
  ApprovalException,
  RunStateException,
  type ApprovalRefusal,
} from '../shared/errors/run-exceptions.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { InvalidRequestException } from '../shared/errors/usage-exception.js';
import type { RunJournal } from '../journal/run-journal.js';
import {
  approvalIdOfRow,
  confirmationsOf,
  isOverdue,
  isQualified,
  runIdOfApproval,
  type ApprovalState,
} from '../state/approval-state.js';
import { describeApproval, forRequester } from '../state/describe.js';
import { expireApprovals, lapse, noteApproval, releaseIfFree } from '../journal/transitions.js';
import { withUnknownOutlook } from '../runner/exceptions.js';
import { loggable } from '../shared/logger.js';
import { readPageRequest, toPage, type Page, type PageRequest } from '../shared/page.js';
import { editCall, RefusedChange } from '../runner/calls/edit-call.js';
import { withCurrentRepeat } from './current-repeat.js';
import type { Runtime } from './runtime.js';
import type { Services } from './services.js';

const MAX_NOTE_LENGTH = 2000;

/** What a person can say about a call. The last two are for its requester. */
type Answer = 'approved' | 'rejected' | 'confirmed' | 'withdrawn';

/** Why a person may not give this answer, whatever the approval's status. By default it is a yes. */
function objection(
  { state }: RunJournal,
  approval: ApprovalState,
  person: Principal,
  answer: Answer = approval.request.kind === 'approval' ? 'approved' : 'confirmed',
): ApprovalRefusal | undefined {
  const { request } = approval;
  const requester = state.start.principal;
  if (!sameTenant(person, requester)) return 'not-found';
  const isRequester = samePrincipal(person, requester);
  if (answer === 'confirmed' || answer === 'withdrawn') {
    if (!isRequester) return 'not-requester';
    return answer === 'confirmed' && request.kind === 'approval' ? 'needs-approval' : undefined;
  }
  if (isRequester) return 'own-request';
  if (request.kind === 'confirmation') return 'not-requester';
  return isQualified(approval, person.permissions) ? undefined : 'missing-permission';
}

function describe(journal: RunJournal, approval: ApprovalState): Approval {
  const { state, record } = journal;
  return describeApproval(
    isOverdue(approval, journal.now()) ? { ...approval, status: 'expired' } : approval,
    state,
    record.operation,
  );
}

function forViewer(approval: Approval, viewer: Principal): Approval {
  if (viewer.id !== approval.requesterId) return approval;
  const { request: _, authority, outcome, ...shown } = approval;
  return {
    ...shown,
    authority: forRequester(authority),
    outcome: outcome && { ...outcome, reason: undefined },
  };
}

function asApprovalError(error: unknown): never {
  const isMissing = error instanceof RunStateException && error.reason === 'not-found';
  throw isMissing ? new ApprovalException('not-found') : error;
}

/**
 * Lists and decides the calls that wait for a person. Every method checks who is asking.
 *
 * @example
 * const { items } = await approvals.list({ viewer: manager });
 * for (const { approvalId, kind } of items) {
 *   if (kind === 'approval') await approvals.approve(approvalId, { approver: manager });
 * }
 */
export class Approvals {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** What waits for `viewer`: calls to approve, and their own to confirm. The oldest runs come first. */
  async list(query: { viewer: PrincipalLike } & PageRequest): Promise<Page<Approval>> {
    const viewer = toPrincipal(query.viewer, 'viewer');
    const { limit, cursor } = readPageRequest(query);
    const services = await this.runtime.start();
    const scope = {
      tenantId: viewer.tenantId ?? null,
      permissions: [...viewer.permissions, confirmationsOf(viewer.id)],
      exceptRequester: viewer.id,
    };
    const found: Approval[] = [];

    // The rows are only an index: what is shown comes from the journal that will run.
    for (let afterId = cursor; found.length <= limit;) {
      const wanted = limit + 1 - found.length;
      const rows = await services.store.listInbox({
        ...scope,
        now: services.store.now(),
        afterId,
        limit: wanted,
      });
      const runIds = [...new Set(rows.map((row) => row.runId))];
      const journals = new Map(
        await Promise.all(runIds.map(async (id) => [id, await loadIntact(services, id)] as const)),
      );
      for (const { id: rowId, runId } of rows) {
        const id = approvalIdOfRow(rowId);
        if (id === (found.at(-1)?.approvalId ?? cursor)) continue;
        const journal = journals.get(runId);
        const approval = journal?.state.approval(id);
        if (!journal || !approval || objection(journal, approval, viewer)) continue;
        const described = describe(journal, approval);
        const hasVoted = approval.votes.some(({ approverId }) => approverId === viewer.id);
        if (described.status !== 'pending' || hasVoted) continue;
        const current = await withCurrentRepeat(services.journals, described, approval);
        found.push(forViewer(current, viewer));
      }
      if (rows.length < wanted) break;
      afterId = rows.at(-1)?.id;
    }
    return toPage(found, limit, (approval) => approval.approvalId);
  }

  /** One approval, in any status, for its requester or someone who may decide it. */
  async get(approvalId: string, options: { viewer: PrincipalLike }): Promise<Approval> {
    const viewer = toPrincipal(options.viewer, 'viewer');
    const { journals } = await this.runtime.start();
    const journal = await journals.load(runIdOfApproval(approvalId)).catch(asApprovalError);
    const approval = journal.state.approval(approvalId);
    if (!approval) throw new ApprovalException('not-found');
    const refusal = objection(journal, approval, viewer);
    if (refusal && !samePrincipal(viewer, journal.state.start.principal))
      throw new ApprovalException(refusal);
    const current = await withCurrentRepeat(journals, describe(journal, approval), approval);
    return forViewer(current, viewer);
  }

  /**
   * Approves one exact call. Repeating one's own decision changes nothing. With `changes` to the
   * tool's `editable` paths, it is the changed call that is approved, under a new approval id.
   */
  approve(
    approvalId: string,
    options: { approver: PrincipalLike; comment?: string; changes?: object },
  ): Promise<Approval> {
    return this.decide(approvalId, options.approver, 'approved', options.comment, options.changes);
  }

  /** Rejects one call. The model is told the reason, and the run goes on. */
  reject(
    approvalId: string,
    options: { approver: PrincipalLike; reason?: string },
  ): Promise<Approval> {
    return this.decide(approvalId, options.approver, 'rejected', options.reason);
  }

  /** Says yes to one's own call. It never stands in for an approval, which may still follow. */
  confirm(approvalId: string, options: { by: PrincipalLike }): Promise<Approval> {
    return this.decide(approvalId, options.by, 'confirmed');
  }

  /** Takes back one's own call, whoever it waits for. The model is told, and the run goes on. */
  withdraw(approvalId: string, options: { by: PrincipalLike }): Promise<Approval> {
    return this.decide(approvalId, options.by, 'withdrawn');
  }

  private async decide(
    id: string,
    who: PrincipalLike,
    answer: Answer,
    note?: string,
    changes?: object,
  ): Promise<Approval> {
    const isApprover = answer === 'approved' || answer === 'rejected';
    const approver = toPrincipal(who, isApprover ? 'approver' : 'requester');
    const approverId = approver.id;
    if (note != null && (typeof note !== 'string' || note.length > MAX_NOTE_LENGTH)) {
      throw new InvalidRequestException(
        'comment',
        `A comment or reason must be text of at most ${MAX_NOTE_LENGTH} characters.`,
      );
    }
    const services = await this.runtime.start();
    const { journals, runner } = services;

    // A refusal is returned, not thrown, so that its evidence is committed first.
    const vote = async (journal: RunJournal): Promise<Approval | ApprovalRefusal> => {
      const found = journal.state.approval(id);
      const refusal = found ? objection(journal, found, approver, answer) : 'not-found';
      if (!found || refusal === 'not-found') return 'not-found';
      expireApprovals(journal);
      let approval = journal.state.approval(id) ?? found;
      const { request } = approval;
      if (refusal) {
        if (approval.status === 'pending' && !approval.turnedAway.includes(approverId)) {
          journal.append({ type: 'turned-away', id, approverId });
          noteApproval(journal, request, 'refused', { actorId: approverId, reasonCode: refusal });
        }
        return refusal;
      }

      if (changes != null) {
        const operation = runner.operationOf(journal);
        const edit = { approval, approver, changes };
        const { id: changedId, isKnown } = await editCall(services, operation, journal, edit);
        approval = journal.state.approval(changedId) ?? approval;
        // The changed call may need someone whom the first did not.
        if (!isKnown || objection(journal, approval, approver, answer))
          return describe(journal, approval);
      }
      return answerApproval(journal, approval, { answer, approverId, note });
    };
    const result = await journals
      .update(runIdOfApproval(id), vote)
      .catch(async (error: unknown) => {
        if (!(error instanceof RefusedChange)) throw error;
        await journals.update(runIdOfApproval(id), (journal) => error.recordIn(journal));
        throw error.cause;
      })
      .catch(asApprovalError)
      .catch(withUnknownOutlook);
    if (typeof result === 'string') throw new ApprovalException(result);
    return forViewer(result, approver);
  }
}

/** Records the answer of someone who may give it. Giving the same answer again changes nothing. */
function answerApproval(
  journal: RunJournal,
  approval: ApprovalState,
  { answer, approverId, note }: { answer: Answer; approverId: string; note: string | undefined },
): Approval | ApprovalRefusal {
  const { request, status, votes } = approval;
  const { id } = request;
  const approves = answer === 'approved' || answer === 'confirmed';
  const own = votes.findLast((each) => each.approverId === approverId);
  const isSaid = answer === 'withdrawn' ? status === answer : own?.approves === approves;
  if (isSaid && (status === 'pending' || status === answer)) return describe(journal, approval);
  if (status !== 'pending') return status === 'expired' ? 'expired' : 'already-decided';

  const latest = () => journal.state.approval(id) ?? approval;
  if (answer === 'withdrawn') lapse(journal, request, answer, { actorId: approverId });
  else {
    const at = journal.now();
    journal.append({ type: 'voted', id, at, approverId, approves, note: note || undefined });
    const event = latest().status === 'pending' ? 'endorsed' : answer;
    noteApproval(journal, request, event, { actorId: approverId });
  }
  releaseIfFree(journal);
  return describeApproval(latest(), journal.state, journal.record.operation);
}

/** One damaged run must not close the whole inbox. */
async function loadIntact(
  { journals, logger }: Services,
  runId: string,
): Promise<RunJournal | undefined> {
  try {
    return await journals.load(runId);
  } catch (error) {
    if (!(error instanceof IntegrityException || error instanceof RunStateException)) throw error;
    logger.error(`The inbox leaves out run ${runId}: ${loggable(error)}`);
    return undefined;
  }
}
