import { samePrincipal, storedForm, toPrincipal, type Principal } from '../contracts/principal.js';
import { deny, isAboutPrincipal, ownWords } from '../contracts/reason-codes.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { Tool } from '../declare/tool.js';
import { recordUnknown } from '../journal/write-outcomes.js';
import type { Denial, GateDecision } from '../policy/policy-guard.js';
import { isThenable, TIMED_OUT, within } from '../shared/time.js';
import type { MaybePromise } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import { violation, type LeasedRun } from './leased-run.js';
import type { RunnerContext } from './runner-context.js';
import { countDenial } from './telemetry/metrics.js';

// The two gates that a run passes before its steps.

const EXPOSURE = 'BEFORE_TOOL_EXPOSURE';
const RESUME = 'BEFORE_WORKFLOW_RESUME';

/** Decides, once per run, which tools the model sees. All of it is one evidence record. */
export async function passExposureGate(run: LeasedRun): Promise<void> {
  const tools = [...run.operation.tools.values()];
  const asked = tools.map((tool) => askAboutExposure(run, tool));
  const decisions = asked.some(isThenable)
    ? await Promise.all(asked.map((each) => Promise.resolve(each)))
    : (asked as GateDecision[]);

  const exposed: string[] = [];
  const hidden: { toolName: string; reasonCode: string }[] = [];
  let reasons: string[] | undefined;
  let fatal: { denial: Denial; toolName: string } | undefined;
  for (const [index, { name: toolName }] of tools.entries()) {
    const decision = decisions[index];
    if (decision?.type !== 'DENY') {
      exposed.push(toolName);
      continue;
    }
    const { reasonCode } = decision;
    hidden.push({ toolName, reasonCode });
    if (ownWords(decision)) (reasons ??= []).push(`${toolName}: ${decision.reason}`);
    if (onlyHides(run.operation, reasonCode)) countDenial(EXPOSURE, reasonCode, toolName);
    else fatal ??= { denial: decision, toolName };
  }

  if (fatal) {
    run.noteDecision(EXPOSURE, fatal.denial, { toolName: fatal.toolName, exposed: [], hidden });
    throw violation(EXPOSURE, fatal.denial, fatal.toolName);
  }
  if (tools.length > 0) run.noteDecision(EXPOSURE, { type: 'ALLOW' }, { exposed, hidden });
  run.journal.append({ type: 'exposed', tools: exposed, reasons });
}

/** Whether a run goes on without a tool that is denied at exposure. */
export function onlyHides({ options }: CompiledOperation, reasonCode: string): boolean {
  return isAboutPrincipal(reasonCode) || options.onDenied === 'continue';
}

function askAboutExposure(run: LeasedRun, tool: Tool): MaybePromise<GateDecision> {
  const decision = run.askPolicy(EXPOSURE, tool);
  if (!tool.verify) return decision;
  return Promise.resolve(decision).then(async (own) =>
    own.type === 'DENY' ? own : ((await tool.verify?.()) ?? own),
  );
}

/** Decides whether a stored run may go on, for the requester as they are now. */
export async function passResumeGate(run: LeasedRun): Promise<void> {
  const { journal, state } = run;
  // Whoever started this write has lost the lease without saying what became of it.
  if (state.unsettled?.state.is === 'started') recordUnknown(journal, state.unsettled.index);
  await reloadRequester(run);
  await run.passGate(RESUME);
}

/** Loads the requester as they are now. Throws if they are gone. */
export async function reloadRequester(run: LeasedRun): Promise<void> {
  const { journal, state } = run;
  if (!run.principal) return;
  const reloaded = await reload(run.context, run.principal);
  if ('denial' in reloaded) {
    run.noteDecision(RESUME, reloaded.denial);
    throw violation(RESUME, reloaded.denial);
  }
  run.principal = reloaded.principal;
  run.caller = undefined;
  const principal = storedForm(reloaded.principal);
  if (principal !== state.principal && canonical(principal) !== canonical(state.principal))
    journal.append({ type: 'reloaded', principal });
}

async function reload(
  { reloadPrincipal, settings }: RunnerContext,
  requester: Principal,
): Promise<{ principal: Principal } | { denial: Denial }> {
  if (!reloadPrincipal) return { principal: requester };
  try {
    const found = await within(settings.policyTimeoutMs, reloadPrincipal(requester));
    if (found == null) return { denial: deny('principal-gone') };
    if (found === TIMED_OUT) return { denial: deny('principal-reload-failed') };
    const principal = toPrincipal(found);
    return samePrincipal(principal, requester)
      ? { principal }
      : { denial: deny('principal-mismatch') };
  } catch (cause) {
    return { denial: { ...deny('principal-reload-failed'), cause } };
  }
}
