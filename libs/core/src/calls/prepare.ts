import { ToolSourceException } from '../errors/run-exceptions.js';
import type { PinnedCall } from '../journal/entries.js';
import type { CallState } from '../journal/run-state.js';
import { toolCalled } from '../operations/toolset.js';
import { deny } from '../policy/reason-codes.js';
import { parseLimitsOf, type ActiveRun } from '../run/active-run.js';
import { TIMED_OUT, within } from '../support/time.js';
import type { Tool } from '../tools/tool.js';
import { canonical } from '../values/canonical.js';
import { restore } from '../values/restore.js';
import { snapshot } from '../values/snapshot.js';
import { asTool } from './call-context.js';
import { classifyError, failureOutcome } from './classify.js';
import type { Denial, PreparedCall, Refusal } from './verdict.js';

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

export function samePinnedCall(a: PinnedCall, b: PinnedCall): boolean {
  return a.definition === b.definition && canonical(a.input) === canonical(b.input);
}

/**
 * Validates a call's arguments, then runs the tool's guards and pipes. Guards are left out where
 * the call is past them, and only its input is wanted.
 */
export async function prepare(
  run: ActiveRun,
  call: CallState,
  tool: Tool,
  guards: 'with guards' | 'without guards',
): Promise<({ type: 'prepared' } & PreparedCall) | Refusal | Denial> {
  const refuse = (message: string): Refusal => ({ type: 'refuse', call, message });
  const report = (error: unknown) =>
    run.journal.publish({ type: 'tool.error', toolName: tool.name, error });
  let stage: 'input' | 'guards' = 'input';

  const work = async () => {
    const parsed = await tool.schema.parse(call.arguments, parseLimitsOf(run.engine));
    if (!parsed.ok) return refuse(parsed.problem);
    const earlier = call.intent?.pinned ?? call.approval?.request.pinned;
    const value =
      earlier?.definition === tool.definition()
        ? restore(parsed.value, earlier.parsed ?? earlier.input)
        : parsed.value;
    const beforePipes = snapshot(value) ?? null;

    const changed = tool.verify && guards === 'with guards' && (await tool.verify());
    if (changed) return { type: 'deny' as const, call, tool, decision: changed };
    const binding = await tool.bind(
      { principal: run.principal, attributes: run.state.start.attributes },
      value,
    );
    if (binding.authorize && guards === 'with guards') {
      stage = 'guards';
      if (!(await binding.authorize()))
        return { type: 'deny' as const, call, tool, decision: deny('guard-denied') };
      stage = 'input';
    }

    const input = binding.transform ? await binding.transform(value) : value;
    const pinned: PinnedCall = binding.transform
      ? { definition: tool.definition(), input: snapshot(input) ?? null, parsed: beforePipes }
      : { definition: tool.definition(), input: beforePipes };
    return { type: 'prepared' as const, call, tool, binding, input, pinned };
  };

  let failure: unknown;
  try {
    const result = await within(tool.timeoutMs, asTool(run, tool, work));
    if (result !== TIMED_OUT) return result;
    failure = new DOMException(
      `Checking the call took more than ${tool.timeoutMs} ms.`,
      'TimeoutError',
    );
  } catch (error) {
    if (error instanceof ToolSourceException) throw error;
    failure = error;
  }
  report(failure);
  if ((stage as string) === 'guards') {
    return { type: 'deny', call, tool, decision: { ...deny('guard-denied'), cause: failure } };
  }
  const ending = classifyError(failure);
  const stated = ending.kind !== 'success' && ending.stated;
  return refuse(
    stated
      ? failureOutcome(ending.message).content
      : 'The call could not be checked, so it did not run.',
  );
}
