import { LimitExceededException } from '../shared/errors/run-exceptions.js';
import type { ModelTool, ModelToolCall } from '../contracts/model-provider.js';
import type { ProposedCall } from '../declare/operation-options.js';
import type { DirectSelection } from '../declare/operation.js';
import { toolsetOf } from '../declare/toolset.js';
import { withUnknownOutlook } from '../runner/exceptions.js';
import { proposeCall, type CallResult } from '../runner/results.js';
import type { Parsed } from '../schema/schema.js';
import type { Tool } from '../declare/tool.js';
import type { Attributes } from '../shared/types.js';
import { captureScope, requireCaller, principalOf, toAttributes, toKey } from './caller.js';
import type { Runtime } from './runtime.js';

/** Options for running calls that came from outside the loop. */
export interface DirectCallOptions {
  /** The same principal and key rejoin the same run, so nothing runs twice. */
  readonly idempotencyKey?: string;
  readonly signal?: AbortSignal;
}

/** The tools that one caller may see, and the way to call them. It stays that caller's. */
export interface ExposedTools {
  readonly tools: readonly Tool[];
  /** The same tools as a model sees them. The array keeps its identity for equal selections. */
  readonly modelTools: readonly ModelTool[];
  /** Validates a call, by wire name or own name, and runs nothing. */
  propose(call: ModelToolCall): Promise<Parsed<ProposedCall>>;
  /** Takes a batch through the gates as a run of its own, which can suspend and resume. */
  execute(
    calls: readonly ModelToolCall[],
    options?: DirectCallOptions,
  ): Promise<{ workflowRunId: string; results: CallResult[] }>;
}

/** Passes tools through the exposure gate for the current caller, with evidence. */
export async function exposeTools(
  runtime: Runtime,
  selection: DirectSelection,
  given?: Attributes,
): Promise<ExposedTools> {
  const scope = captureScope(selection.operation);
  const principal = await principalOf(scope);
  const attributes = toAttributes(given);

  return runtime.track([], async (services, stop) => {
    const operation = services.registry.direct(selection);
    const base = { operation, principal, attributes };
    requireCaller(services, base);
    // A run with no calls passes the exposure gate and nothing else.
    const { state } = await services.runner.start(
      { ...base, direct: { selection, calls: [] } },
      { stop },
    );
    const exposed = state.exposed ?? [];
    const shown = { ...selection, tools: exposed, mcpServices: undefined };

    return {
      tools: exposed.flatMap((name) => operation.tools.get(name) ?? []),
      modelTools: toolsetOf(operation, exposed).modelTools,
      propose: (call) => proposeCall(services, services.registry.direct(shown), call),
      async execute(calls, options = {}) {
        captureScope(selection.operation);
        const { maxCallsPerStep } = services.settings.bounds;
        if (calls.length > maxCallsPerStep)
          throw new LimitExceededException('maxCallsPerStep', maxCallsPerStep);
        const request = {
          ...base,
          operation: services.registry.direct(shown),
          idempotencyKey: toKey(options.idempotencyKey, 'idempotencyKey'),
          direct: {
            selection: shown,
            calls: calls.map(({ id, name, arguments: text }) => ({ id, name, arguments: text })),
          },
        };
        const running = runtime.track([options.signal, scope.signal?.()], (_, callStop) =>
          services.runner.start(request, { stop: callStop }),
        );
        // An earlier request, with this key or without any, may have made the call.
        const completed = await running.catch(withUnknownOutlook);
        return { workflowRunId: completed.state.id, results: completed.result as CallResult[] };
      },
    };
  });
}
