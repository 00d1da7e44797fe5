import { parseLimitsOf } from '../../contracts/settings.js';
import type { CallDecision, CallFacts } from '../../policy/decide-call.js';
import { editableValues } from '../../policy/edits.js';
import { CallDenied } from '../../policy/limits.js';
import { matchesPinned, samePinnedCall } from '../../policy/pinned-call.js';
import { describeRepeat } from '../../policy/repeats.js';
import type { Requirement } from '../../policy/requirement.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { sameJson } from '../../shared/values/canonical.js';
import { CHANGED } from '../../state/approval-outcome.js';
import type { Entry } from '../../state/entries.js';
import type { LeasedRun } from '../leased-run.js';
import { parsesTheSame, prepareCall, type PreparedCall } from './prepare-call.js';
import { asTool } from './tool-context.js';
import { tracerOf } from './tracer.js';

const MAX_SUMMARY_LENGTH = 2000;
/** How often a call is put to people again because its input changed, before it is denied. */
const MAX_CHANGES = 2;
const REQUESTER_ALONE = { permissions: [], quorum: 1, exceededLimits: [] };

/** What people are asked about a call. */
export type CallRequest = Requirement &
  Pick<
    Entry<'requested'>,
    'kind' | 'summary' | 'repeats' | 'repeatOf' | 'editable' | 'changed' | 'authority'
  >;

/** What to put to people. Throws if the call could never run as they would see it. */
export async function toRequest(
  run: LeasedRun,
  prepared: PreparedCall,
  { repeats, repeatOf: found }: CallFacts,
  decision: Extract<CallDecision, { type: 'ask' | 'confirm' }>,
): Promise<CallRequest> {
  const { call, tool, input, pinned } = prepared;
  const summary = await summarize(run, prepared);
  if (!matchesPinned(input, pinned.input)) throw new CallDenied('input-changed');

  // What an approver changed on purpose is no drift.
  const lastEdit = call.approvals.findLastIndex(({ status }) => status === 'changed');
  const asked = call.approvals.slice(lastEdit + 1).map(({ request }) => request.pinned);
  const differsFromLast = (next: typeof pinned, position: number) => {
    const last = asked[position - 1];
    return last !== undefined && !samePinnedCall(last, next);
  };
  const hasChanged = differsFromLast(pinned, asked.length);
  // Guards and pipes may load things, so they are run once more only when there is cause for doubt.
  const isRepeatable = hasChanged ? preparesTheSame : parsesTheSame;
  if (asked.filter(differsFromLast).length >= MAX_CHANGES || !(await isRepeatable(run, prepared)))
    throw new CallDenied('input-not-repeatable');

  const terms =
    decision.type === 'ask'
      ? ({ kind: 'approval', ...decision.requirement } as const)
      : ({ kind: 'confirmation', ...REQUESTER_ALONE, reasons: decision.reasons } as const);
  // An approver hears of the first write even if it has stopped counting since the confirmation.
  const repeatOf = found ?? call.approvals.at(-1)?.request.repeatOf;
  const reasons = [
    ...(hasChanged ? [CHANGED] : []),
    ...(repeatOf ? [describeRepeat(repeatOf)] : []),
    ...terms.reasons,
  ];
  const { editable: paths } = tool.options;
  const sent = () => tool.schema.asSent(call.arguments, parseLimitsOf(run.context.settings));
  const editable = paths && decision.type === 'ask' ? editableValues(sent(), paths) : undefined;
  const approvalId = call.approvals[lastEdit]?.request.id;
  const proposed =
    call.approvals.find(({ status }) => status === 'changed')?.request.editable ?? {};
  const changed =
    call.edit && approvalId && decision.type === 'ask'
      ? { approverId: call.edit.approverId, values: call.edit.changed, proposed, approvalId }
      : undefined;
  return {
    ...terms,
    reasons,
    summary,
    repeats,
    repeatOf,
    editable,
    changed,
    authority: tracerOf(run).explain(call, tool),
  };
}

async function summarize(run: LeasedRun, { tool, input }: PreparedCall) {
  if (!tool.options.summary) return undefined;
  const summarizing = asTool(run.principal, tool, () => tool.options.summary?.(input));
  const summary = await within(tool.timeoutMs, summarizing);
  if (summary === TIMED_OUT) throw new DOMException('summary() did not answer.', 'TimeoutError');
  const text = String(summary);
  return text.length > MAX_SUMMARY_LENGTH ? `${text.slice(0, MAX_SUMMARY_LENGTH)}… [cut]` : text;
}

/** Whether a resume could arrive at this input again. If not, no approval would ever cover it. */
async function preparesTheSame(run: LeasedRun, { call, tool, binding, pinned }: PreparedCall) {
  // A guard can change the input too, so what it did would be missed without it.
  const guards =
    binding.transform !== undefined || !sameJson(pinned.parsed ?? pinned.input, pinned.input);
  const again = await prepareCall(run, call, tool, { guards, earlier: pinned });
  return again.type !== 'prepared' || samePinnedCall(again.pinned, pinned);
}
