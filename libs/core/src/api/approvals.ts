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
import { isOverdue, runIdOfApproval, type ApprovalState } from '../state/approval-state.js';
import { describeApproval } from '../state/describe.js';
import { expireApprovals, noteApproval, releaseIfFree } from '../journal/transitions.js';
import { loggable } from '../shared/logger.js';
import { readPageRequest, toPage, type Page, type PageRequest } from '../shared/page.js';
import type { Runtime, Services } from './runtime.js';

const MAX_NOTE_LENGTH = 2000;

/** Why a person may not decide an approval, whatever its status. */
function objection(
  { state }: RunJournal,
  approval: ApprovalState,
  person: Principal,
): ApprovalRefusal | undefined {
  const requester = state.start.principal;
  if (!sameTenant(person, requester)) return 'not-found';
  if (samePrincipal(person, requester)) return 'own-request';
  const qualified = approval.request.permissions.every((permission) =>
    person.permissions.includes(permission),
  );
  return qualified ? undefined : 'missing-permission';
}

function describe(journal: RunJournal, approval: ApprovalState): Approval {
  const { state, record } = journal;
  return describeApproval(
    isOverdue(approval, journal.now()) ? { ...approval, status: 'expired' } : approval,
    state,
    record.operation,
  );
}

function asApprovalError(error: unknown): never {
  const isMissing = error instanceof RunStateException && error.reason === 'not-found';
  throw isMissing ? new ApprovalException('not-found') : error;
}

/** Lists and decides the calls that wait for a person. Every method checks who is asking. */
export class Approvals {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** The pending approvals that `viewer` may decide and has not, those of the oldest runs first. */
  async list(query: { viewer: PrincipalLike } & PageRequest): Promise<Page<Approval>> {
    const viewer = toPrincipal(query.viewer, 'viewer');
    const { limit, cursor } = readPageRequest(query);
    const services = await this.runtime.start();
    const scope = {
      tenantId: viewer.tenantId ?? null,
      permissions: viewer.permissions,
      exceptRequester: viewer.id,
    };
    const found: Approval[] = [];

    // The rows are only an index: what is shown comes from the journal that will run.
    for (let afterId = cursor; found.length <= limit;) {
      const wanted = limit + 1 - found.length;
      const rows = await services.store.listInbox({
        ...scope,
        now: Date.now(),
        afterId,
        limit: wanted,
      });
      const runIds = [...new Set(rows.map((row) => row.runId))];
      const journals = new Map(
        await Promise.all(runIds.map(async (id) => [id, await loadIntact(services, id)] as const)),
      );
      for (const { id, runId } of rows) {
        const journal = journals.get(runId);
        const approval = journal?.state.approval(id);
        if (!journal || !approval || objection(journal, approval, viewer)) continue;
        const described = describe(journal, approval);
        const hasVoted = approval.votes.some(({ approverId }) => approverId === viewer.id);
        if (described.status === 'pending' && !hasVoted) found.push(described);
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
    if (refusal && refusal !== 'own-request') throw new ApprovalException(refusal);
    return describe(journal, approval);
  }

  /** Approves one exact call. Repeating one's own decision changes nothing. */
  approve(
    approvalId: string,
    options: { approver: PrincipalLike; comment?: string },
  ): Promise<Approval> {
    return this.decide(approvalId, options.approver, true, options.comment);
  }

  /** Rejects one call. The model is told the reason, and the run goes on. */
  reject(
    approvalId: string,
    options: { approver: PrincipalLike; reason?: string },
  ): Promise<Approval> {
    return this.decide(approvalId, options.approver, false, options.reason);
  }

  private async decide(
    id: string,
    who: PrincipalLike,
    approves: boolean,
    note: string | undefined,
  ): Promise<Approval> {
    const approver = toPrincipal(who, 'approver');
    const approverId = approver.id;
    if (note != null && (typeof note !== 'string' || note.length > MAX_NOTE_LENGTH)) {
      throw new InvalidRequestException(
        'comment',
        `A comment or reason must be text of at most ${MAX_NOTE_LENGTH} characters.`,
      );
    }
    const { journals } = await this.runtime.start();

    // A refusal is returned, not thrown, so that its evidence is committed first.
    const vote = (journal: RunJournal): Approval | ApprovalRefusal => {
      const found = journal.state.approval(id);
      const refusal = found ? objection(journal, found, approver) : 'not-found';
      if (!found || refusal === 'not-found') return 'not-found';
      const latest = () => journal.state.approval(id) ?? found;
      expireApprovals(journal);
      const approval = latest();
      const { request } = approval;
      if (refusal) {
        if (approval.status === 'pending' && !approval.turnedAway.includes(approverId)) {
          journal.append({ type: 'turned-away', id, approverId });
          noteApproval(journal, request, 'refused', { actorId: approverId, reasonCode: refusal });
        }
        return refusal;
      }

      const own = approval.votes.findLast((each) => each.approverId === approverId);
      const stands =
        approval.status === 'pending' || approval.status === (approves ? 'approved' : 'rejected');
      if (own?.approves === approves && stands) return describe(journal, approval);
      if (approval.status !== 'pending')
        return approval.status === 'expired' ? 'expired' : 'already-decided';

      const at = journal.now();
      journal.append({ type: 'voted', id, at, approverId, approves, note: note || undefined });
      const { status } = latest();
      const event = status === 'pending' ? 'endorsed' : status;
      noteApproval(journal, request, event, { actorId: approverId });
      releaseIfFree(journal);
      return describeApproval(latest(), journal.state, journal.record.operation);
    };
    const result = await journals.update(runIdOfApproval(id), vote).catch(asApprovalError);
    if (typeof result === 'string') throw new ApprovalException(result);
    return result;
  }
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
