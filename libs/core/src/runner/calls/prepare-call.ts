import { deny } from '../../contracts/reason-codes.js';
import { parseLimitsOf } from '../../contracts/settings.js';
import type { Tool, ToolBinding } from '../../declare/tool.js';
import { matchesPinned, type PinnedCall } from '../../policy/pinned-call.js';
import type { Denial } from '../../policy/policy-guard.js';
import { restoreGenerated } from '../../schema/generated-values.js';
import type { Parsed, ParseLimits } from '../../schema/schema.js';
import { ToolSourceException } from '../../shared/errors/run-exceptions.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import type { Json } from '../../shared/types.js';
import { visibleFields } from '../../shared/values/serialization-rules.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { writeOf, type Call } from '../../state/call-state.js';
import type { LeasedRun } from '../leased-run.js';
import { failureOutcome, refusalIn } from './classify.js';
import { asTool } from './tool-context.js';

/** A call whose input is valid, and has been through the tool's guards and pipes. */
export interface PreparedCall {
  readonly type: 'prepared';
  readonly call: Call;
  readonly tool: Tool;
  readonly binding: ToolBinding;
  /** What the tool gets. */
  readonly input: unknown;
  readonly pinned: PinnedCall;
}

export type Preparation =
  | PreparedCall
  | { readonly type: 'refuse'; readonly message: string }
  | { readonly type: 'deny'; readonly denial: Denial };

interface PrepareOptions {
  /** False where the call is past its guards, and only its input is wanted. */
  readonly guards: boolean;
  /** Whose generated values to keep. By default, those of the call's intent or approval. */
  readonly earlier?: PinnedCall;
}

/** Validates a call's arguments, then runs the tool's guards and pipes. */
export async function prepareCall(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  options: PrepareOptions,
): Promise<Preparation> {
  let cause: unknown;
  try {
    const preparing = asTool(run.principal, tool, () => prepare(run, call, tool, options));
    const result = await within(tool.timeoutMs, preparing);
    if (result !== TIMED_OUT) return result;
    const message = `Checking the call took more than ${tool.timeoutMs} ms.`;
    cause = new DOMException(message, 'TimeoutError');
  } catch (error) {
    if (error instanceof ToolSourceException) throw error;
    cause = error;
  }

  run.reportError(tool, cause);
  const refusal = refusalIn(cause);
  if (refusal !== undefined) return { type: 'refuse', message: failureOutcome(refusal).content };
  // An outage must not use up an approval.
  if (call.approvals.length > 0)
    return { type: 'deny', denial: { ...deny('tool-check-failed'), cause } };
  return { type: 'refuse', message: 'The call could not be checked, so it did not run.' };
}

async function prepare(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  { guards, earlier }: PrepareOptions,
): Promise<Preparation> {
  const pinnedBefore =
    earlier ?? writeOf(call)?.intent.pinned ?? call.approvals.at(-1)?.request.pinned;
  const limits = parseLimitsOf(run.context.settings);
  const parsed = await parseAsPinned(tool, call.arguments, limits, pinnedBefore);
  if (!parsed.ok) return { type: 'refuse', message: parsed.problem };
  const { value } = parsed;
  const asParsed = snapshot(value) ?? null;

  const changed = guards && tool.verify && (await tool.verify());
  if (changed) return { type: 'deny', denial: changed };
  const caller = { principal: run.principal, attributes: run.state.start.attributes };
  const binding = await tool.bind(caller, value);
  const denial = guards && binding.authorize && (await askGuards(run, tool, binding));
  if (denial) return { type: 'deny', denial };

  const display = binding.transform && displayFor(value);
  const input = binding.transform ? await binding.transform(value) : value;
  const definition = tool.definition();
  const pinned =
    binding.transform || binding.authorize
      ? { definition, input: snapshot(input) ?? null, parsed: asParsed, shown: display?.(input) }
      : { definition, input: asParsed };
  return { type: 'prepared', call, tool, binding, input, pinned };
}

/** Parses a call's arguments, with the generated values that they had when they were pinned. */
async function parseAsPinned(
  { schema, definition }: Tool,
  text: string,
  limits: ParseLimits,
  pinned: PinnedCall | undefined,
): Promise<Parsed> {
  const first = await schema.parse(text, limits);
  if (!first.ok || pinned?.definition !== definition()) return first;
  const earlier = pinned.parsed ?? pinned.input;
  if (matchesPinned(first.value, earlier)) return first;

  const second = await schema.parse(text, limits);
  if (!second.ok) return second;
  const parses = { sent: schema.asSent(text, limits), first: first.value, second: second.value };
  return { ok: true, value: restoreGenerated(parses, earlier) };
}

/** A guard that throws a 4xx has said no. One that throws anything else has failed to say. */
async function askGuards(
  run: LeasedRun,
  tool: Tool,
  binding: ToolBinding,
): Promise<Denial | undefined> {
  try {
    return (await binding.authorize?.()) ? undefined : deny('guard-denied');
  } catch (cause) {
    run.reportError(tool, cause);
    const reasonCode = refusalIn(cause) === undefined ? 'tool-check-failed' : 'guard-denied';
    return { ...deny(reasonCode), cause };
  }
}

/**
 * Prepares to show an input once its pipes have run: all that the model sent, but not the hidden
 * fields of what a pipe loaded.
 */
function displayFor(parsed: unknown): (input: unknown) => Json {
  const fromModel = new Set<object>();
  snapshot(parsed, { screen: (value) => (fromModel.add(value), value) });
  const readFields = (value: object) => (fromModel.has(value) ? undefined : visibleFields(value));
  return (input) => snapshot(input, { readFields }) ?? null;
}
