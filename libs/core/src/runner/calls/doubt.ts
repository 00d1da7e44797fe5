import { inDoubt, type CallState } from '../../state/run-state.js';
import { recordSettlement, settlesAt } from '../../journal/write-outcomes.js';
import type { CompiledOperation } from '../../declare/operation.js';
import { toolCalled } from '../../declare/toolset.js';
import type { ActiveRun } from '../active-run.js';
import type { Settings } from '../../registry/settings.js';
import { backoff, TIMED_OUT, within } from '../../shared/time.js';
import type { Tool } from '../../declare/tool.js';
import { canonical } from '../../shared/values/canonical.js';
import { asTool, CallContext } from './call-context.js';
import { BatchLedger } from './claims.js';
import { successOutcome } from './classify.js';
import { judge } from './judge.js';
import { samePinnedCall } from './pinning.js';
import { prepare } from './prepare.js';
import { write } from './write.js';

function mayRetry(tool: Tool | undefined, call: CallState, { retry }: Settings): boolean {
  const { attempt } = call.intent!;
  // An attempt that failed for certain would only fail again.
  return (
    tool?.options.idempotent === true &&
    attempt < retry.maxAttempts &&
    call.openAttempts.includes(attempt)
  );
}

/** Whether anything but a person could settle a doubt. */
export function canResolve(
  operation: CompiledOperation,
  call: CallState,
  settings: Settings,
): boolean {
  const tool = toolCalled(operation, call.name);
  return tool?.options.reconcile !== undefined || mayRetry(tool, call, settings);
}

/** Tries to learn a write's outcome: by retrying it if it is idempotent, then by asking `reconcile`. */
export async function resolveDoubt(run: ActiveRun, call: CallState): Promise<void> {
  const { settings } = run.engine;
  const tool = toolCalled(run.operation, call.name);
  while (inDoubt(call) && mayRetry(tool, call, settings)) {
    await run.halt.sleep(
      backoff(call.intent!.attempt, settings.retry.initialDelayMs, settings.retry.maxDelayMs),
    );
    // A retry passes the gates again, and must be the very same call.
    const verdict = await judge(run, call, new BatchLedger());
    if (verdict.type !== 'run' || !samePinnedCall(verdict.pinned, call.intent!.pinned)) break;
    await write(run, verdict);
  }
  if (inDoubt(call) && tool?.options.reconcile) await reconcile(run, call, tool);
}

async function reconcile(run: ActiveRun, call: CallState, tool: Tool): Promise<void> {
  const { settings, keyring } = run.engine;
  run.halt.check();
  const prepared = await prepare(run, call, tool, 'without guards');
  if (prepared.type !== 'prepared') return;

  // "It did not happen" is only as good as the moment and the input that it was asked about.
  const { pinned } = call.intent!;
  const isSame = canonical(prepared.pinned.input) === canonical(pinned.input);
  const input = isSame ? prepared.input : structuredClone(pinned.input);
  const mayDeny = isSame && Date.now() >= settlesAt(call, settings.settleGraceMs);
  const context = new CallContext(run, tool, call, call.intent!.attempt);
  const ask = () => tool.options.reconcile!.call(prepared.binding.instance, input, context);
  const settlement = await Promise.resolve(within(tool.timeoutMs, asTool(run, tool, ask))).catch(
    (error: unknown) => run.reportError(tool, error),
  );
  for (const fact of CallContext.takeFacts(context)) run.journal.note(fact);

  if (settlement === TIMED_OUT) return CallContext.abort(context, 'TimeoutError');
  if (settlement?.happened === true) {
    recordSettlement(
      run.journal,
      keyring,
      call,
      successOutcome(settlement.result, settings.bounds, true),
    );
  } else if (settlement?.happened === false && mayDeny) {
    recordSettlement(run.journal, keyring, call, undefined);
  }
  await run.commit();
}
