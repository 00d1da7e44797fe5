import { isObservable, lastValueFrom, fromEvent, takeUntil, mergeMap, throwError } from 'rxjs';
import type { ToolExecutionContext } from '../../declare/tool-execution-context.js';
import { UsageException } from '../../shared/errors/usage-exception.js';
import { deny } from '../../contracts/reason-codes.js';
import { isToolResult, ToolResult } from '../../declare/tool-result.js';
import type { Tool } from '../../declare/tool.js';
import { classifyThrown, classifyValue, reclassify, type Ending } from './classify.js';
import { matchesPinned } from '../../policy/pinned-call.js';
import type { LeasedRun } from '../leased-run.js';
import type { ClearedCall } from './review-call.js';
import type { StartGate } from './start-gate.js';

const RESULT_LOST = 'The call succeeded, but its result is not available.';

/** A generator that never ends would otherwise fill the heap, or never let go of the event loop. */
const MAX_YIELDS = 100_000;

type AnyGenerator = Generator | AsyncGenerator;

/** By shape, since a compiler may have replaced the native kind. */
function isGenerator(value: unknown): value is AnyGenerator {
  if (typeof value !== 'object' || value === null) return false;
  const { next, throw: fail } = value as Partial<Generator>;
  const isIterable = Symbol.iterator in value || Symbol.asyncIterator in value;
  return isIterable && typeof next === 'function' && typeof fail === 'function';
}

/** Runs a generator to its end. Its result is what it returns or, failing that, all it yielded. */
async function drain(generator: AnyGenerator, signal: AbortSignal | undefined): Promise<unknown> {
  const yielded: unknown[] = [];
  for (;;) {
    const { done, value } = await generator.next();
    if (done) {
      const last = yielded.at(-1);
      return value ?? (yielded.length <= 1 || isToolResult(last) ? last : yielded);
    }
    if (yielded.push(value) > MAX_YIELDS || signal?.aborted) {
      await generator.return(undefined);
      throw signal?.reason ?? new UsageException(`A tool yielded more than ${MAX_YIELDS} values.`);
    }
  }
}

/** Takes what a tool returned to its final value. A failed `ToolResult` rejects. */
async function finalValue(
  produce: () => unknown,
  tool: Tool,
  context: ToolExecutionContext,
): Promise<unknown> {
  let value = await produce();
  // A write goes on past its deadline, so that a late result is still recorded.
  if (isGenerator(value)) value = await drain(value, tool.writes ? undefined : context.signal);
  if (isObservable(value)) {
    const aborted = fromEvent(context.signal, 'abort').pipe(
      mergeMap(() => throwError(() => context.signal.reason)),
    );
    value = await lastValueFrom(tool.writes ? value : value.pipe(takeUntil(aborted)), {
      defaultValue: undefined,
    });
  }
  if (!isToolResult(value)) return value;
  if (value.type === 'PENDING') return value;
  if (value.type !== 'SUCCESS') throw value;
  // What a success holds may be lazy too, and has then not run yet.
  const held = value.value;
  return finalValue(() => held, tool, context);
}

const ending = (result: Promise<unknown>): Promise<Ending> =>
  result.then(classifyValue, classifyThrown);

/** Runs a tool with its interceptors and filters. It never rejects. */
export function invokeTool(
  run: LeasedRun,
  cleared: ClearedCall,
  context: ToolExecutionContext,
  gate?: StartGate,
): Promise<Ending> {
  const invoking = invoke(cleared, context, gate);
  if (!run.context.classifyError) return invoking;
  return invoking.then((end) =>
    !('message' in end) || isAbort(end.cause, context.signal)
      ? end
      : reclassify(end, cleared.tool, run),
  );
}

/** The tool has only passed on its own timeout, which says nothing of what it did. */
function isAbort(error: unknown, { aborted, reason }: AbortSignal): boolean {
  return aborted && (error === reason || (error as Error | null | undefined)?.cause === reason);
}

async function invoke(
  cleared: ClearedCall,
  context: ToolExecutionContext,
  gate?: StartGate,
): Promise<Ending> {
  const { tool, binding, input, approved, pinned } = cleared;
  const execute = () => {
    if (!(tool.writes || approved) || matchesPinned(input, pinned.input))
      return binding.execute(input, context, gate);
    const { reason } = deny('input-changed');
    return ToolResult.PermanentFailure(
      `The call did not run. ${reason}`,
      new UsageException(reason),
    );
  };
  const handle = () => finalValue(gate ? () => gate.pass(execute) : execute, tool, context);
  if (!binding.around) return ending(handle());
  const around = (next: () => Promise<unknown>) =>
    ending(finalValue(() => binding.around?.(input, context, next), tool, context));
  return tool.writes ? invokeWrite(handle, around, context, tool) : around(handle);
}

/** Interceptors may retry, time out or swallow errors. None of that may repeat a write, or hide it. */
async function invokeWrite(
  handle: () => Promise<unknown>,
  around: (next: () => Promise<unknown>) => Promise<Ending>,
  context: ToolExecutionContext,
  { options }: Tool,
): Promise<Ending> {
  let handled: Promise<unknown> | undefined;
  let inner: Promise<Ending> | undefined;
  let handlerEnded = false;
  let closed = false;

  const outer = await around(() => {
    if (handled) return handled;
    if (closed || context.signal.aborted)
      return Promise.reject(new Error('It is too late to start the tool.'));
    handled = handle().finally(() => (handlerEnded = true));
    inner = ending(handled);
    return handled;
  });
  closed = true;
  if (!inner) return !('message' in outer) ? outer : { ...outer, kind: 'refused', explicit: true };

  const sawEnding = handlerEnded;
  const handler = await inner;
  if (handler.kind === 'pending') return handler;
  if (handler.kind !== 'success') {
    // Turning every error into a 400 is a common habit, and says nothing about what happened.
    const rewords = outer.kind === 'refused' && handler.kind === 'refused';
    return sawEnding && 'message' in outer && (outer.explicit || rewords)
      ? { ...outer, thrown: handler.cause }
      : handler;
  }
  // Nothing has committed yet, so the failure can be made true.
  if (options.transactional && 'message' in outer) return outer;
  // The raw result stays behind, since the interceptor that failed may have been there to redact it.
  return sawEnding && outer.kind === 'success'
    ? outer
    : { kind: 'success', value: RESULT_LOST, cause: outer.cause };
}
