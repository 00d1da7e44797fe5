import { PolicyViolationException } from '../../contracts/policy-exceptions.js';
import { revivePrincipal, type Principal } from '../../contracts/principal.js';
import { parseLimitsOf } from '../../contracts/settings.js';
import type { CompiledOperation } from '../../declare/operation.js';
import { escalate } from '../../journal/follow-ups.js';
import type { RunJournal } from '../../journal/run-journal.js';
import { lapse, noteApproval } from '../../journal/transitions.js';
import { applyChanges, refusal } from '../../policy/edits.js';
import { samePinnedCall, shownInput } from '../../policy/pinned-call.js';
import { ApprovalException, RunStateException } from '../../shared/errors/run-exceptions.js';
import type { Json } from '../../shared/types.js';
import { CHANGED } from '../../state/approval-outcome.js';
import type { ApprovalState } from '../../state/approval-state.js';
import { aboutCall } from '../../state/describe.js';
import type { Entry } from '../../state/entries.js';
import { factsOfDecision } from '../../state/past-calls.js';
import { LeasedRun, violation } from '../leased-run.js';
import { joinConversation } from '../model/join-conversation.js';
import { reloadRequester } from '../run-gates.js';
import type { RunnerContext } from '../runner-context.js';
import { prepareCall } from './prepare-call.js';
import { requestApproval } from './request-approval.js';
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
  const text = JSON.stringify(args);
  const refused = (cause: Error, reasonCode: string) => {
    const changedCall = state.call(call.index);
    const isValid = changedCall.arguments === text && changedCall.decided;
    const input = isValid ? shownInput(factsOfDecision(isValid, changedCall).pinned) : text;
    return new RefusedChange({ request, approverId: approver.id, reasonCode, input }, { cause });
  };
  await reloadRequester(run).catch((error: unknown) => {
    throw error instanceof PolicyViolationException ? refused(error, error.reasonCode) : error;
  });
  const before = await prepareCall(run, call, tool, { guards: true });
  const hasDrifted = before.type !== 'prepared' || !samePinnedCall(before.pinned, request.pinned);
  const about = aboutInput(journal, request, shownInput(request.pinned));
  lapse(journal, request, 'changed', { ...about, actorId: approver.id });
  const edit = { arguments: text, changed, approverId: approver.id };
  journal.append({ type: 'edited', call: call.index, ...edit });

  const reviewed = await reviewCall(run, state.call(call.index), new BatchTally());
  if (reviewed.type === 'deny')
    throw refused(violation(EXECUTION, reviewed.denial, tool.name), reviewed.denial.reasonCode);
  if (reviewed.type === 'refuse') throw refused(refusal(reviewed.message), reviewed.reasonCode);
  if (reviewed.type !== 'ask') throw new ApprovalException('already-decided');
  const { reasons, exceededLimits } = reviewed.request;
  const terms = { ...reviewed.request, reasons: hasDrifted ? [CHANGED, ...reasons] : reasons };
  const replacement = requestApproval(run, { ...reviewed, request: terms });
  // Whoever could decide the call can decide what it was changed to.
  if (approval.escalatedAt !== undefined) escalate(journal, replacement);
  const passesNewLimit = exceededLimits.some((name) => !request.exceededLimits.includes(name));
  return { id: replacement.id, isKnown: !hasDrifted && !passesNewLimit };
}

function aboutInput(journal: RunJournal, { tool, call }: Entry<'requested'>, input: Json) {
  return aboutCall(tool, call, () => ({ inputDigest: journal.inputDigest(call, input) }));
}

/**
 * A change that did not pass. The journal in which it was tried has to be dropped, so this carries
 * its evidence to a fresh one. `cause` is what the approver is told.
 */
export class RefusedChange extends Error {
  constructor(
    private readonly change: {
      request: Entry<'requested'>;
      approverId: string;
      reasonCode: string;
      input: Json;
    },
    options: ErrorOptions,
  ) {
    super('A change was refused.', options);
  }

  recordIn(journal: RunJournal): void {
    const { request, approverId, reasonCode, input } = this.change;
    journal.append({ type: 'change-refused', id: request.id, approverId, input });
    const about = { ...aboutInput(journal, request, input), actorId: approverId, reasonCode };
    noteApproval(journal, request, 'change-refused', about);
  }
}
