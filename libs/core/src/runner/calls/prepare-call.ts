import { deny } from '../../contracts/reason-codes.js';
import { parseLimitsOf } from '../../contracts/settings.js';
import type { Tool, ToolBinding } from '../../declare/tool.js';
import { matchesPinned, type PinnedCall } from '../../policy/pinned-call.js';
import type { Denial } from '../../policy/policy-guard.js';
import { repeatKeyOf } from '../../policy/repeats.js';
import { restoreGenerated, withoutGenerated } from '../../schema/generated-values.js';
import type { Parsed, ParseLimits } from '../../schema/schema.js';
import { ToolSourceException } from '../../shared/errors/run-exceptions.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import type { Json } from '../../shared/types.js';
import { sameJson } from '../../shared/values/canonical.js';
import { visibleFields } from '../../shared/values/serialization-rules.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { writeOf, type Call } from '../../state/call-state.js';
import type { LeasedRun } from '../leased-run.js';
import { tooLarge } from '../results.js';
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

/** Why a call cannot run, found before policy is asked. */
export type Unprepared =
  /** `isOwn` marks the words of the tool's guards or pipes, which may quote what they loaded. */
  | { readonly type: 'refuse'; readonly message: string; readonly isOwn?: true }
  | { readonly type: 'deny'; readonly denial: Denial };

/** A call's valid input, before guards and pipes. */
export interface ParsedCall {
  readonly type: 'parsed';
  readonly value: unknown;
}

interface PrepareOptions {
  /** False where the call is past its guards, and only its input is wanted. */
  readonly guards: boolean;
  /** Whose generated values to keep. By default, those of the call's intent or approval. */
  readonly earlier?: PinnedCall;
  /** From `identifyCall`, so that it is not parsed again. */
  readonly parsed?: ParsedCall;
}

/** Validates a call's arguments, then runs the tool's guards and pipes. */
export function prepareCall(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  { guards, earlier, parsed: known }: PrepareOptions,
): Promise<PreparedCall | Unprepared> {
  return withToolCode(run, call, tool, async () => {
    const parsed = known ?? (await parse(run, call, tool, earlier));
    return parsed.type === 'parsed' ? bind(run, call, tool, parsed.value, guards) : parsed;
  });
}

/** Validates a call's arguments, and gives the key that identical calls share. */
export function identifyCall(
  run: LeasedRun,
  call: Call,
  tool: Tool,
): Promise<(ParsedCall & { readonly repeatKey: string }) | Unprepared> {
  return withToolCode(run, call, tool, async () => {
    const parsed = await parse(run, call, tool);
    if (parsed.type !== 'parsed') return parsed;
    if (call.repeatKey) return { ...parsed, repeatKey: call.repeatKey };

    const { settings, keyring } = run.context;
    const limits = parseLimitsOf(settings);
    const first = parsed.value;
    let input = snapshot(first);
    const isVerbatim = JSON.stringify(input) === call.arguments;
    const sent = isVerbatim ? input : tool.schema.asSent(call.arguments, limits);
    // An input that is just what was sent has nothing generated in it.
    if (!sameJson(input, sent)) {
      const again = await tool.schema.parse(call.arguments, limits);
      input = snapshot(withoutGenerated({ sent, first, second: again.ok ? again.value : first }));
    }
    return { ...parsed, repeatKey: repeatKeyOf(tool, run.principal, input, keyring) };
  });
}

/** Whether a resume's validators would give the value that they gave for this call. */
export async function parsesTheSame(run: LeasedRun, { call, tool, pinned }: PreparedCall) {
  const again = await withToolCode(run, call, tool, () => parse(run, call, tool, pinned));
  return again.type !== 'parsed' || matchesPinned(again.value, pinned.parsed ?? pinned.input);
}

/** Runs the application's validators, guards or pipes, and makes sense of how they fail. */
async function withToolCode<T>(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  work: () => Promise<T>,
): Promise<T | Unprepared> {
  let cause: unknown;
  try {
    const result = await within(tool.timeoutMs, asTool(run.principal, tool, work));
    if (result !== TIMED_OUT) return result;
    const message = `Checking the call took more than ${tool.timeoutMs} ms.`;
    cause = new DOMException(message, 'TimeoutError');
  } catch (error) {
    if (error instanceof ToolSourceException) throw error;
    cause = error;
  }

  const refusal = refusalIn(cause);
  run.reportError(tool, cause, refusal !== undefined);
  if (refusal !== undefined)
    return { type: 'refuse', message: failureOutcome(refusal).content, isOwn: true };
  // An outage must not use up an approval.
  if (call.approvals.length > 0)
    return { type: 'deny', denial: { ...deny('tool-check-failed'), cause } };
  return { type: 'refuse', message: 'The call could not be checked, so it did not run.' };
}

async function parse(
  { context }: LeasedRun,
  call: Call,
  tool: Tool,
  earlier = lastPinned(call),
): Promise<ParsedCall | Unprepared> {
  const limits = parseLimitsOf(context.settings);
  if (call.oversized) return { type: 'refuse', message: tooLarge(limits) };
  const parsed = await parseAsPinned(tool, call.arguments, limits, earlier);
  return parsed.ok
    ? { type: 'parsed', value: parsed.value }
    : { type: 'refuse', message: parsed.problem };
}

/** A call that has just been changed starts afresh, or its old values would come back. */
function lastPinned(call: Call): PinnedCall | undefined {
  const approval = call.approvals.at(-1);
  return (
    writeOf(call)?.intent.pinned ??
    (approval?.status === 'changed' ? undefined : approval?.request.pinned)
  );
}

async function bind(
  run: LeasedRun,
  call: Call,
  tool: Tool,
  value: unknown,
  guards: boolean,
): Promise<PreparedCall | Unprepared> {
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
export async function parseAsPinned(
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
    const reasonCode = refusalIn(cause) === undefined ? 'tool-check-failed' : 'guard-denied';
    run.reportError(tool, cause, reasonCode === 'guard-denied');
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
