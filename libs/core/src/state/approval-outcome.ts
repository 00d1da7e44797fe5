import type { Approval, ApprovalOutcome } from '../contracts/approval.js';
import type { DenyDecision } from '../contracts/policy-decision.js';
import { samePinnedCall } from '../policy/pinned-call.js';
import type { ApprovalState } from './approval-state.js';
import { outcomeOf, writeOf, type Call } from './call-state.js';
import type { RunState } from './run-state.js';

/** Opens the answer to a denied call, in a run that continues past denials. */
export const NOT_PERMITTED = 'This call is not permitted, so it did not run. ';
export const CHANGED = 'The input or the tool has changed since this call was last approved.';

const isGiven = ({ status }: ApprovalState) => status === 'approved' || status === 'confirmed';

/** The requests of the same kind about the same call that came just before this one and just after. */
function neighboursOf({ request }: ApprovalState, run: RunState) {
  const alike = run
    .call(request.call)
    .approvals.filter((each) => each.request.kind === request.kind);
  const position = alike.findIndex((each) => each.request.id === request.id);
  return { earlier: alike[position - 1], later: alike[position + 1] };
}

/** What has become of a call since people said yes to it, or changed it. */
export function outcomeOfApproval(
  approval: ApprovalState,
  run: RunState,
): ApprovalOutcome | undefined {
  if (!isGiven(approval) && approval.status !== 'changed') return undefined;
  const { later } = neighboursOf(approval, run);
  if (later) return { status: 'asked-again', approvalId: later.request.id };

  const call = run.call(approval.request.call);
  const { state } = call;
  const outcome = outcomeOf(call);
  if (outcome) return { status: outcome.repeated ? 'repeated' : outcome.ok ? 'done' : 'failed' };
  if (writeOf(call)) {
    const isUnderWay = ['running', 'ready', 'pending'].includes(run.status);
    return { status: isUnderWay ? 'running' : 'unknown' };
  }
  if (state.is !== 'answered') return { status: 'waiting', ...whatHoldsUp(call, run) };
  if (!state.answer.isError) return { status: 'repeated' };
  return (
    denialOf(call, state.answer.content, run) ?? { status: 'not-run', reason: state.answer.content }
  );
}

/** The denial that stopped the run, if one did. */
function denialThatStopped(run: RunState): Pick<ApprovalOutcome, 'reasonCode' | 'reason'> {
  const { reasonCode, reason } = (run.phase.failure?.fields.decision ??
    {}) as Partial<DenyDecision>;
  return { reasonCode, reason };
}

function whatHoldsUp(call: Call, run: RunState): Omit<ApprovalOutcome, 'status'> {
  const latest = call.approvals.at(-1);
  if (latest?.status === 'pending') return { waitsFor: latest.request.kind };
  if (run.status === 'interrupted') return { waitsFor: 'resume', ...denialThatStopped(run) };
  if (run.batch.some(({ state }) => state.is === 'waiting' && state.for === 'pause'))
    return { waitsFor: 'pause' };
  const waitsForOthers = run.pendingApprovals.length > 0 || run.unsettled !== undefined;
  return waitsForOthers ? { waitsFor: 'other-calls' } : {};
}

function denialOf(call: Call, told: string, run: RunState): ApprovalOutcome | undefined {
  const { decision, facts } = call.decided ?? {};
  if (told.startsWith(NOT_PERMITTED)) {
    const reasonCode = facts?.policy.type === 'DENY' ? facts.policy.reasonCode : undefined;
    return { status: 'denied', reasonCode, reason: told.slice(NOT_PERMITTED.length) };
  }
  // Otherwise a denial has ended the run. It may have been that of another call, or of a later step.
  const { enforcementPoint, toolName } = run.phase.failure?.fields ?? {};
  const isOfThisCall =
    enforcementPoint === 'BEFORE_TOOL_EXECUTION' &&
    call.step === run.steps &&
    toolName === (facts?.tool.name ?? call.name) &&
    !decision?.startsWith('run');
  return isOfThisCall ? { status: 'denied', ...denialThatStopped(run) } : undefined;
}

/** Why a call that people had said yes to is put to them again. */
export function whyAskedAgain(approval: ApprovalState, run: RunState): Approval['askedAgain'] {
  const { earlier } = neighboursOf(approval, run);
  if (!earlier || !isGiven(earlier)) return undefined;
  const [before, now] = [earlier.request, approval.request];
  const added = (had: readonly string[] = [], has: readonly string[] = []) =>
    has.filter((each) => !had.includes(each)).join(', ');
  const permissions = added(before.permissions, now.permissions);
  const limits = added(before.exceededLimits, now.exceededLimits);
  const reasons = [
    !samePinnedCall(before.pinned, now.pinned) && CHANGED,
    now.quorum > before.quorum && `It now needs ${now.quorum} approvers, not ${before.quorum}.`,
    permissions && `Its approvers now need ${permissions}.`,
    limits && `It would now pass the limit ${limits}.`,
    (earlier.closedAt ?? 0) - before.at > (now.timeoutMs ?? Infinity) &&
      'The approval came later than policy now allows.',
    added(before.repeats, now.repeats) && 'An identical call has been asked for since.',
  ].filter((reason): reason is string => Boolean(reason));
  return { approvalId: before.id, reasons };
}
