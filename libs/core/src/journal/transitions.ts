import type { EvidenceFact } from '../contracts/evidence-record.js';
import { storeFailure } from '../contracts/failure.js';
import { RunInterruptedException } from '../shared/errors/run-exceptions.js';
import type { Tool } from '../declare/tool.js';
import type { StatusChange, ToolFacts } from '../state/entries.js';
import type { RunJournal } from './run-journal.js';
import { inDoubt, isOverdue, type ApprovalState, type CallState } from '../state/run-state.js';

/** Lets a caller who resumes straight after deciding, perhaps to stream, get in before recovery. */
const HEAD_START_MS = 500;

export function factsOf({ name, security }: Tool): ToolFacts {
  return { name, permission: security?.permission, risk: security?.risk, audit: security?.audit };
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

export function noteApproval(
  journal: RunJournal,
  { request }: ApprovalState,
  event: string,
  more?: Partial<EvidenceFact>,
): void {
  journal.note({
    family: 'approval',
    event,
    approvalId: request.id,
    ...aboutCall(request.tool, request.call),
    ...more,
  });
}

/** Answers a call with words of Toolgate's own. */
export function refuseCall(journal: RunJournal, call: CallState, content: string): void {
  journal.append({
    type: 'answered',
    call: call.index,
    isError: true,
    content: content.toWellFormed(),
  });
}

/** Lets a parked run go on, if nothing holds it up any more. */
export function unpark(journal: RunJournal): void {
  const { state } = journal;
  if (state.status !== 'suspended' && state.status !== 'unknown') return;
  if (state.doubt || state.pendingApprovals.length > 0) return;
  if (state.abandoned) {
    journal.moveTo({
      status: 'interrupted',
      failure: storeFailure(new RunInterruptedException('aborted')),
    });
  } else {
    journal.moveTo({ status: 'ready', wakeAt: Date.now() + HEAD_START_MS });
  }
}

function lapse(
  journal: RunJournal,
  approval: ApprovalState,
  status: 'expired' | 'cancelled',
): void {
  journal.append({ type: 'lapsed', id: approval.request.id, at: Date.now(), status });
  noteApproval(journal, approval, status);
}

/** Closes the approvals whose time is up, and says whether there were any. */
export function expireApprovals(journal: RunJournal): boolean {
  const expired = journal.state.pendingApprovals.filter(isOverdue);
  for (const approval of expired) lapse(journal, approval, 'expired');
  if (expired.length > 0) unpark(journal);
  return expired.length > 0;
}

/** Ends a run for good. Every open call gets a truthful answer, since a conversation may replay it. */
export function endRun(
  journal: RunJournal,
  change: Omit<StatusChange, 'type' | 'at'>,
  fact?: Partial<EvidenceFact>,
): void {
  const { state } = journal;
  for (const approval of state.pendingApprovals) lapse(journal, approval, 'cancelled');
  for (const call of state.batch.filter(({ answer }) => !answer)) {
    if (inDoubt(call))
      refuseCall(journal, call, 'It is not known whether this call took effect. Do not repeat it.');
    else if (!call.outcome?.ok)
      refuseCall(journal, call, 'This call had no effect: the run ended first.');
    else {
      const content = 'The call succeeded. Its result is not available.';
      journal.append({ type: 'answered', call: call.index, isError: false, content });
    }
  }
  journal.moveTo(change, fact);
}
