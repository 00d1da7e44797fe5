import type { Approval } from '../contracts/approval.js';
import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { ToolFacts } from '../declare/tool.js';
import { shownInput } from '../policy/pinned-call.js';
import type { Outlook, ToolgateException } from '../shared/errors/toolgate-exception.js';
import { owesApprovedCall } from './after-error.js';
import { outcomeOfApproval, whyAskedAgain } from './approval-outcome.js';
import { expiryOf, type ApprovalState } from './approval-state.js';
import type { RunState } from './run-state.js';

const MAX_REQUEST_LENGTH = 4000;
const cut = (text: string | undefined) =>
  text && text.length > MAX_REQUEST_LENGTH
    ? `${text.slice(0, MAX_REQUEST_LENGTH).toWellFormed()}… [cut]`
    : text;

export const isoTime = (time: number) => new Date(time).toISOString();

/** An approval as the application sees it. */
export function describeApproval(
  approval: ApprovalState,
  run: RunState,
  operationName: string,
): Approval {
  const { request, toolCallId, status, votes, escalatedAt } = approval;
  const expiresAt = expiryOf(request);
  return structuredClone({
    approvalId: request.id,
    kind: request.kind,
    workflowRunId: run.id,
    operationName,
    status,
    outcome: outcomeOfApproval(approval, run),
    askedAgain: whyAskedAgain(approval, run),
    toolName: request.tool.name,
    toolCallId,
    risk: request.tool.risk,
    summary: request.summary,
    input: shownInput(request.pinned),
    editable: request.editable,
    changed: request.changed,
    request: cut(run.start.message?.text),
    authority: request.authority,
    requesterId: run.start.principal?.id,
    tenantId: run.start.principal?.tenantId,
    permissionsAsOf: request.reloadsRequester ? 'resume' : 'request',
    repeatOf: request.repeatOf,
    permissions: request.permissions,
    escalated:
      request.escalation && escalatedAt !== undefined
        ? { permissions: request.escalation.permissions, at: isoTime(escalatedAt) }
        : undefined,
    quorum: request.quorum,
    reasons: request.reasons,
    exceededLimits: request.exceededLimits,
    decisions: votes.map(({ approverId, approves, note, at }) => ({
      approverId,
      approved: approves,
      note,
      decidedAt: isoTime(at),
    })),
    requestedAt: isoTime(request.at),
    expiresAt: expiresAt === undefined ? undefined : isoTime(expiresAt),
  });
}

/** Results, and what the application added to the message, are not for the requester to read. */
export function forRequester(authority: Approval['authority']): Approval['authority'] {
  return authority?.map(({ origin: { passage: _, ...origin }, ...value }) => ({
    ...value,
    origin,
  }));
}

/** The part of an evidence record that is about a call, as detailed as the tool's `audit` says. */
export function aboutCall(
  tool: ToolFacts,
  call: number,
  digests?: () => Pick<EvidenceFact, 'inputDigest' | 'resultDigest' | 'hostDigest'>,
): Partial<EvidenceFact> {
  const { name: toolName, permission, risk, audit = 'FULL' } = tool;
  if (audit === 'MINIMAL') return { toolName, call };
  return { toolName, call, permission, risk, ...(audit === 'FULL' && digests?.()) };
}

/** Every exception from a run says which run, what it had done, and whether it may do more. */
export function fromRun<E extends ToolgateException>(
  error: E,
  run: RunState,
  outlook: Outlook | null = goesOnByItself(run) ? 'continues' : null,
): E {
  delete error.outlook;
  return Object.assign(
    error,
    { workflowRunId: run.id, effects: run.effects },
    outlook && { outlook },
  );
}

function goesOnByItself(run: RunState): boolean {
  const { phase, pendingApprovals } = run;
  if (['running', 'ready', 'pending', 'paused'].includes(phase.status)) return true;
  if (phase.status === 'unknown') return phase.wakeAt !== undefined;
  const expires = ({ request }: ApprovalState) => expiryOf(request) !== undefined;
  if (phase.status !== 'suspended' || !pendingApprovals.every(expires)) return false;
  // An expiry that can lead only to an answer is no reason to say that there may be effects.
  return !phase.asksFirst || run.effects.length > 0 || owesApprovedCall(run);
}
