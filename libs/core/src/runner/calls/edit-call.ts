import { revivePrincipal, type Principal } from '../../contracts/principal.js';
import { parseLimitsOf } from '../../contracts/settings.js';
import type { CompiledOperation } from '../../declare/operation.js';
import type { RunJournal } from '../../journal/run-journal.js';
import { lapse } from '../../journal/transitions.js';
import { applyChanges, refusal } from '../../policy/edits.js';
import { samePinnedCall } from '../../policy/pinned-call.js';
import { ApprovalException, RunStateException } from '../../shared/errors/run-exceptions.js';
import { canonical } from '../../shared/values/canonical.js';
import type { ApprovalState } from '../../state/approval-state.js';
import { LeasedRun, violation } from '../leased-run.js';
import { joinConversation } from '../model/join-conversation.js';
import { reloadRequester } from '../run-gates.js';
import type { RunnerContext } from '../runner-context.js';
import { prepareCall } from './prepare-call.js';
import { requestApproval } from './request-approval.js';
import { CHANGED } from './call-request.js';
import { BatchTally } from './gather-facts.js';
import { EXECUTION, reviewCall } from './review-call.js';

/**
 * Replaces a pending approval with one of the changed call, which nobody has voted on yet. The call
 * is first reviewed as its requester's, and nothing changes unless it passes. Gives the approval
 * that the approver means, and whether they know all that it covers, so that their yes counts for it.
 */
export async function editCall(
  context: RunnerContext,
  operation: CompiledOperation | undefined,
  journal: RunJournal,
  {
    approval,
    approver,
    changes,
  }: { approval: ApprovalState; approver: Principal; changes: unknown },
): Promise<{ id: string; isKnown: boolean }> {
  const { state } = journal;
  const { request, status } = approval;
  const stored = state.start.principal;
  const run =
    operation && new LeasedRun(context, operation, journal, stored && revivePrincipal(stored), {});
  const call = state.call(request.call);
  const tool = run?.toolOf(call);
  if (!run || !tool) throw new RunStateException('unknown-operation');

  const sent = tool.schema.asSent(call.arguments, parseLimitsOf(context.settings));
  const { args, changed } = applyChanges(sent, tool.options.editable ?? [], changes);
  if (Object.keys(changed).length === 0) {
    // A second click finds its changes made. It is shown what they led to, and decides nothing.
    const next = call.approvals.find((each) => each.request.changed?.approvalId === request.id);
    const isRepeated = next?.request.changed?.approverId === approver.id;
    return { id: isRepeated ? next.request.id : request.id, isKnown: !isRepeated };
  }
  if (status !== 'pending')
    throw new ApprovalException(status === 'expired' ? status : 'already-decided');

  const { conversationId } = state.start;
  if (conversationId !== undefined) await joinConversation(run, conversationId);
  await reloadRequester(run);
  const before = await prepareCall(run, call, tool, { guards: true });
  const hasDrifted = before.type !== 'prepared' || !samePinnedCall(before.pinned, request.pinned);
  const digests = { inputDigest: journal.digest(canonical(request.pinned.input)) };
  const fact = { actorId: approver.id, ...(tool.security?.audit === 'FULL' && digests) };
  lapse(journal, request, 'changed', fact);
  const edit = { arguments: JSON.stringify(args), changed, approverId: approver.id };
  journal.append({ type: 'edited', call: call.index, ...edit });

  const reviewed = await reviewCall(run, state.call(call.index), new BatchTally());
  if (reviewed.type === 'deny') throw violation(EXECUTION, reviewed.denial, tool.name);
  if (reviewed.type === 'refuse') throw refusal(reviewed.message);
  if (reviewed.type !== 'ask') throw new ApprovalException('already-decided');
  const { reasons, exceededLimits } = reviewed.request;
  const terms = { ...reviewed.request, reasons: hasDrifted ? [CHANGED, ...reasons] : reasons };
  const { id } = requestApproval(run, { ...reviewed, request: terms });
  const passesNewLimit = exceededLimits.some((name) => !request.exceededLimits.includes(name));
  return { id, isKnown: !hasDrifted && !passesNewLimit };
}
