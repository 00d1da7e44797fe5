import type { Demand } from '../../state/entries.js';
import type { ActiveRun } from '../active-run.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { canonical } from '../../shared/values/canonical.js';
import { asTool } from './call-context.js';
import { CallDenied } from './claims.js';
import { isUnchanged, samePinnedCall } from './pinning.js';
import { prepare } from './prepare.js';
import type { ApprovalNeed, PreparedCall } from './verdict.js';

const MAX_SUMMARY_LENGTH = 2000;
const MAX_CHANGED_REQUESTS = 2;
const CHANGED = 'The input or the tool has changed since this call was last approved.';

/** What to put to people. Throws if the call could never run as they would see it. */
export async function approvalNeed(
  run: ActiveRun,
  prepared: PreparedCall,
  demand: Demand,
): Promise<ApprovalNeed> {
  const summary = await summarize(run, prepared);
  if (!isUnchanged(prepared)) throw new CallDenied('input-changed');
  if (!(await isRepeatable(run, prepared))) throw new CallDenied('input-not-repeatable');

  const earlier = prepared.call.approval?.request.pinned;
  const changed = earlier && !samePinnedCall(earlier, prepared.pinned);
  const reasons = changed ? [CHANGED, ...demand.reasons] : demand.reasons;
  return { ...prepared, type: 'ask', demand: { ...demand, reasons }, summary };
}

async function summarize(
  run: ActiveRun,
  { tool, input }: PreparedCall,
): Promise<string | undefined> {
  if (!tool.options.summary) return undefined;
  const summary = await within(
    tool.timeoutMs,
    asTool(run, tool, () => tool.options.summary!(input)),
  );
  if (summary === TIMED_OUT) throw new DOMException('summary() did not answer.', 'TimeoutError');
  const text = String(summary);
  return text.length > MAX_SUMMARY_LENGTH ? `${text.slice(0, MAX_SUMMARY_LENGTH)}… [cut]` : text;
}

/** Whether a resume could arrive at this input again. If not, no approval would ever cover it. */
async function isRepeatable(
  run: ActiveRun,
  { call, tool, binding, pinned }: PreparedCall,
): Promise<boolean> {
  const changes = [...run.state.approvals.values()].filter(
    ({ request }) => request.call === call.index && request.reasons[0] === CHANGED,
  );
  if (changes.length >= MAX_CHANGED_REQUESTS) return false;
  // A guard can change the input too, so what it did would be missed without it.
  const isReshaped =
    binding.transform !== undefined ||
    canonical(pinned.parsed ?? pinned.input) !== canonical(pinned.input);
  const again = await prepare(
    run,
    call,
    tool,
    isReshaped ? 'with guards' : 'without guards',
    pinned,
  );
  return again.type !== 'prepared' || samePinnedCall(again.pinned, pinned);
}
