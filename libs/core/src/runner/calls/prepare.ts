import { ToolSourceException } from '../../shared/errors/run-exceptions.js';
import type { PinnedCall } from '../../state/entries.js';
import type { CallState } from '../../state/run-state.js';
import { toolCalled } from '../../declare/toolset.js';
import { deny } from '../../contracts/reason-codes.js';
import { parseLimitsOf, type ActiveRun } from '../active-run.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import type { Tool, ToolBinding } from '../../declare/tool.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { asTool } from './call-context.js';
import { failureOutcome, refusalIn } from './classify.js';
import { displayFor, parseAsPinned } from './pinning.js';
import type { Denial, PreparedCall, Refusal } from './verdict.js';

type Preparation = ({ type: 'prepared' } & PreparedCall) | Refusal | Denial;
type Guards = 'with guards' | 'without guards';

/** The tool that a call names, if the model was allowed to call it in that reply. */
export function offeredTool({ operation, state }: ActiveRun, call: CallState): Tool | undefined {
  const tool = toolCalled(operation, call.name);
  if (!tool || !state.exposed!.includes(tool.name)) return undefined;
  // Some servers ignore tool choice, so it is enforced here.
  const choice = operation.options.toolChoice;
  const forced =
    typeof choice === 'object' && call.step === 1 && state.exposed!.includes(choice.tool);
  return choice === 'none' || (forced && choice.tool !== tool.name) ? undefined : tool;
}

/**
 * Validates a call's arguments, then runs the tool's guards and pipes. Guards are left out where
 * the call is past them, and only its input is wanted.
 */
export async function prepare(
  run: ActiveRun,
  call: CallState,
  tool: Tool,
  guards: Guards,
  earlier = call.intent?.pinned ?? call.approval?.request.pinned,
): Promise<Preparation> {
  let cause: unknown;
  try {
    const result = await within(
      tool.timeoutMs,
      asTool(run, tool, () => check(run, call, tool, guards, earlier)),
    );
    if (result !== TIMED_OUT) return result;
    cause = new DOMException(
      `Checking the call took more than ${tool.timeoutMs} ms.`,
      'TimeoutError',
    );
  } catch (error) {
    if (error instanceof ToolSourceException) throw error;
    cause = error;
  }

  run.reportError(tool, cause);
  const refusal = refusalIn(cause);
  if (refusal !== undefined)
    return { type: 'refuse', call, message: failureOutcome(refusal).content };
  // An outage must not use up an approval.
  if (call.approval)
    return { type: 'deny', call, tool, decision: { ...deny('tool-check-failed'), cause } };
  return { type: 'refuse', call, message: 'The call could not be checked, so it did not run.' };
}

async function check(
  run: ActiveRun,
  call: CallState,
  tool: Tool,
  guards: Guards,
  earlier: PinnedCall | undefined,
): Promise<Preparation> {
  const parsed = await parseAsPinned(tool, call.arguments, parseLimitsOf(run.engine), earlier);
  if (!parsed.ok) return { type: 'refuse', call, message: parsed.problem };
  const { value } = parsed;
  const asParsed = snapshot(value) ?? null;

  const changed = tool.verify && guards === 'with guards' && (await tool.verify());
  if (changed) return { type: 'deny', call, tool, decision: changed };
  const binding = await tool.bind(
    { principal: run.principal, attributes: run.state.start.attributes },
    value,
  );
  const refusal =
    binding.authorize && guards === 'with guards' && (await authorize(run, tool, binding));
  if (refusal) return { type: 'deny', call, tool, decision: refusal };

  const display = binding.transform && displayFor(value);
  const input = binding.transform ? await binding.transform(value) : value;
  const definition = tool.definition();
  const pinned =
    binding.transform || binding.authorize
      ? { definition, input: snapshot(input) ?? null, parsed: asParsed, shown: display?.(input) }
      : { definition, input: asParsed };
  return { type: 'prepared', call, tool, binding, input, pinned };
}

/** A guard that throws a 4xx has said no. One that throws anything else has failed to say. */
async function authorize(
  run: ActiveRun,
  tool: Tool,
  binding: ToolBinding,
): Promise<Denial['decision'] | undefined> {
  try {
    return (await binding.authorize!()) ? undefined : deny('guard-denied');
  } catch (cause) {
    run.reportError(tool, cause);
    return {
      ...deny(refusalIn(cause) !== undefined ? 'guard-denied' : 'tool-check-failed'),
      cause,
    };
  }
}
