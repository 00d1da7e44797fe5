import { context, SpanKind, SpanStatusCode, trace, type Attributes } from '@opentelemetry/api';
import { summarizeFailure } from '../errors/failure.js';
import type { TokenUsage } from '../model/provider.js';
import { instruments, measureTokens } from './metrics.js';

/** A unit of work, named by the GenAI conventions. Nothing in it may be content. */
export interface Observed<T> {
  readonly kind: 'invoke_agent' | 'chat' | 'execute_tool';
  /** The operation, the model or the tool. */
  readonly subject: string;
  readonly providerName?: string;
  readonly runId: string;
  describe(result: T): { outcome: string; failed?: boolean; usage?: TokenUsage };
}

const SUBJECT_ATTRIBUTES = {
  invoke_agent: 'gen_ai.agent.name',
  chat: 'gen_ai.request.model',
  execute_tool: 'gen_ai.tool.name',
} as const;

/** Runs `work` in a span, and measures it. Without an SDK it only calls `work`. */
export function observe<T>(observed: Observed<T>, work: () => Promise<T>): Promise<T> {
  const { kind, subject, providerName } = observed;
  const span = trace.getTracer('toolgate').startSpan(`${kind} ${subject}`, {
    kind: kind === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL,
  });
  if (!trace.isSpanContextValid(span.spanContext()) && !instruments()) return work();

  const startedAt = performance.now();
  const identity: Attributes = {
    'gen_ai.operation.name': kind,
    [SUBJECT_ATTRIBUTES[kind]]: subject,
    ...(providerName && { 'gen_ai.provider.name': providerName }),
  };
  const finish = ({ outcome, failed, usage }: ReturnType<Observed<T>['describe']>) => {
    const attributes = {
      ...identity,
      'toolgate.outcome': outcome,
      ...(failed && { 'error.type': outcome }),
    };
    instruments()?.duration.record((performance.now() - startedAt) / 1000, attributes);
    if (usage && kind === 'chat') measureTokens(usage, identity);
    span.setAttributes({
      ...attributes,
      'toolgate.run.id': observed.runId,
      ...(usage && usageAttributes(usage)),
    });
    if (failed) span.setStatus({ code: SpanStatusCode.ERROR });
    span.end();
  };
  return context.with(trace.setSpan(context.active(), span), work).then(
    (result) => (finish(observed.describe(result)), result),
    (error: unknown) => {
      const summary = summarizeFailure(error);
      finish({ outcome: summary.reason ?? summary.error, failed: true });
      throw error;
    },
  );
}

function usageAttributes(usage: TokenUsage): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage.inputTokens,
    'gen_ai.usage.output_tokens': usage.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cacheReadTokens,
    'gen_ai.usage.cache_creation.input_tokens': usage.cacheWriteTokens,
  };
}
