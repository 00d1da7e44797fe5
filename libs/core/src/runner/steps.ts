import type { Settings } from '../contracts/settings.js';
import type { CompiledOperation } from '../declare/operation.js';
import { isExposed, toolCalled } from '../declare/toolset.js';
import { isIn } from '../state/call-state.js';
import { nextStep, type SettlingStep, type Situation, type Step } from '../state/next-step.js';
import { CallSteps } from './calls/call-steps.js';
import { unknownOutcome } from './exceptions.js';
import type { LeasedRun } from './leased-run.js';
import { ModelSteps } from './model/model-steps.js';
import { resultOf, type Completion } from './results.js';
import { passExposureGate, passResumeGate } from './run-gates.js';
import { closeIfDenied, consultReceipt } from './transactions/transaction-steps.js';

const NOTHING_TRIED: ReadonlySet<SettlingStep> = new Set();

export function situationOf(
  operation: CompiledOperation,
  { retry }: Settings,
  tried = NOTHING_TRIED,
): Situation {
  return {
    kind: operation.kind,
    maxAttempts: retry.maxAttempts,
    tried,
    toolOf(call) {
      const tool = toolCalled(operation, call.name);
      if (!tool) return undefined;
      const { writes, options } = tool;
      const reconciles = options.reconcile !== undefined;
      // A receipt says nothing of an attempt that was made before the tool became transactional.
      const idempotent = options.idempotent === true && !options.transactional;
      return { writes, idempotent, reconciles };
    },
  };
}

/** Whether a run could write with nobody's yes, once the requests that it waits for have expired. */
function mayWriteUnasked({ state, operation }: LeasedRun): boolean {
  if (operation.kind === 'direct') {
    return state.batch.some(
      ({ name, approvals }) => approvals.length === 0 && toolCalled(operation, name)?.writes,
    );
  }
  return [...operation.tools.values()].some(
    (tool) =>
      tool.writes &&
      (tool.security?.approval ?? 'AUTO') === 'AUTO' &&
      isExposed(tool, state.exposed),
  );
}

/**
 * The loop. It takes a run from wherever it stands until it completes or suspends, and throws if
 * anything stops it first. `nextStep` chooses each step, and this does it.
 */
export async function runSteps(run: LeasedRun, isResume: boolean): Promise<Completion> {
  const { state, journal, operation, context } = run;
  const model = new ModelSteps(run);
  const calls = new CallSteps(run);
  const situation = situationOf(operation, context.settings, calls.tried);

  function perform(step: Step): Promise<Completion | void> | void {
    const needsInputs = step.do === 'decide' || step.do === 'read' || step.do === 'write';
    if (needsInputs && calls.hasLostInputs())
      return calls.decide(state.batch.filter((call) => isIn(call, 'proposed', 'cleared')));
    switch (step.do) {
      case 'expose-tools':
        return passExposureGate(run);
      case 'ask-model':
        return model.ask();
      case 'decide':
        return calls.decide(step.calls);
      case 'suspend':
        return journal.moveTo({
          status: 'suspended',
          asksFirst: !mayWriteUnasked(run) || undefined,
        });
      case 'await-unpause': {
        // The pause may be lifted before this is stored, so recovery takes a first look soon.
        const wakeAt = journal.now() + context.settings.recovery.intervalMs;
        return journal.moveTo({ status: 'paused', wakeAt });
      }
      case 'read':
        return calls.read(step.calls);
      case 'write':
        return calls.write(step.call);
      case 'repeat':
        return calls.repeat(step.call);
      case 'skip':
        return calls.skip(step.call);
      case 'retry':
        return calls.retry(step.call);
      case 'reconcile':
        return calls.reconcile(step.call);
      case 'consult-receipt':
        return consultReceipt(run, step.call);
      case 'await-result':
        return calls.awaitResult(step.call);
      case 'await-settlement':
        throw unknownOutcome(state, step.call);
      case 'answer':
        return calls.answer(step.call);
      case 'return-calls':
        return model.returnCalls();
      case 'return-results':
        journal.moveTo({ status: 'completed' });
        return resultOf(context, operation, state).then((result) => ({ result }));
      default:
        return step satisfies never;
    }
  }

  const { conversationId } = state.start;
  if (conversationId !== undefined) await model.loadHistory(conversationId);
  if (isResume) await passResumeGate(run).catch((error: unknown) => closeIfDenied(run, error));
  while (state.status === 'running') {
    const completion = await perform(nextStep(state, situation));
    run.events?.settleAnswered(journal);
    if (completion) return completion;
  }
  return undefined;
}
