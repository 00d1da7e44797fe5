import { ProviderException } from '../shared/errors/provider-exception.js';
import { RunInterruptedException } from '../shared/errors/run-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { TIMED_OUT, within } from '../shared/time.js';
import type { RunState } from '../state/run-state.js';
import type { ModelToolCall } from '../contracts/model-provider.js';
import type { ProposedCall, ProposedCalls } from '../declare/operation-options.js';
import type { CompiledOperation } from '../declare/operation.js';
import { toolCalled } from '../declare/toolset.js';
import type { Parsed, ParseLimits, Schema } from '../schema/schema.js';
import { loggable } from '../shared/logger.js';
import { parseLimitsOf } from '../contracts/settings.js';
import type { RunnerContext } from './runner-context.js';

/** Holds a run's result once there is one, since a result may itself be undefined. */
export type Completion = { readonly result: unknown } | undefined;

/** The answer to one call of a direct run. */
export interface CallResult {
  readonly callId: string;
  /** The name that the call used. */
  readonly name: string;
  /** What may be told to a model. Never empty. */
  readonly content: string;
  readonly isError: boolean;
  /** The call did not run, because it repeats this write. */
  readonly repeatOf?: EarlierWrite;
}

/** A transform that throws, as `value.trim()` does on null, has met a value that it cannot take. */
async function parseOrRefuse(
  { logger }: Pick<RunnerContext, 'logger'>,
  schema: Schema,
  text: string,
  limits: ParseLimits,
): Promise<Parsed> {
  try {
    return await schema.parse(text, limits);
  } catch (error) {
    logger.warn(`A validator or transform threw ${loggable(error)} on a value from the model.`);
    return {
      ok: false,
      problem: 'A value could not be processed. Check each field against the schema.',
    };
  }
}

export function tooLarge({ maxBytes }: ParseLimits): string {
  return `The input is larger than ${maxBytes} bytes, so the call did not run. Its arguments were not kept.`;
}

/** Validates a call without running anything of the tool's but its schema. */
export async function proposeCall(
  context: RunnerContext,
  operation: CompiledOperation,
  call: ModelToolCall & { readonly oversized?: true },
): Promise<Parsed<ProposedCall>> {
  const tool = toolCalled(operation, call.name);
  if (!tool) return { ok: false, problem: 'There is no such tool.' };
  if (call.oversized) return { ok: false, problem: tooLarge(parseLimitsOf(context.settings)) };
  const parsed = await parseOrRefuse(
    context,
    tool.schema,
    call.arguments,
    parseLimitsOf(context.settings),
  );
  return parsed.ok
    ? { ok: true, value: { id: call.id, name: tool.name, input: parsed.value } }
    : parsed;
}

export async function parseAnswer(
  context: Pick<RunnerContext, 'settings' | 'logger'>,
  operation: CompiledOperation,
  text: string,
): Promise<Parsed> {
  if (operation.kind === 'pass-through') return { ok: true, value: { text, calls: [] } };
  if (!operation.answer) return { ok: true, value: text };
  // An answer is bounded by the model's output, and may well be larger than a tool's arguments.
  const limits = {
    ...parseLimitsOf(context.settings),
    maxBytes: context.settings.bounds.maxInputBytes,
  };
  const parsed = await within(
    operation.timeoutMs,
    parseOrRefuse(context, operation.answer.schema, text, limits),
  );
  if (parsed === TIMED_OUT) throw new RunInterruptedException('timeout');
  return parsed;
}

/** A completed run's result, made again from its journal. Without its operation it is untyped. */
export async function resultOf(
  context: RunnerContext,
  operation: CompiledOperation | undefined,
  state: RunState,
): Promise<unknown> {
  if (state.start.direct) {
    return state.calls.flatMap(({ name, state: call }): CallResult | [] => {
      if (call.is !== 'answered') return [];
      const { callId, content, isError } = call.answer;
      return { callId, name, content, isError, ...(call.repeatOf && { repeatOf: call.repeatOf }) };
    });
  }
  const text = state.phase.answer ?? '';
  if (!operation) return text;
  const valid = <T>(parsed: Parsed<T>): T => {
    if (parsed.ok) return parsed.value;
    throw new ProviderException('invalid-answer', {
      hint: 'The type has changed since the run completed.',
    });
  };
  if (state.batch.length === 0) return valid(await parseAnswer(context, operation, text));
  const calls = await Promise.all(state.batch.map((call) => proposeCall(context, operation, call)));
  return { text, calls: calls.map(valid) } satisfies ProposedCalls;
}
