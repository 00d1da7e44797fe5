import { context, SpanKind, SpanStatusCode, trace, type Attributes } from '@opentelemetry/api';
import { summarizeFailure } from '../../contracts/failure.js';
import type { TokenUsage } from '../../contracts/model-provider.js';
import { instruments, measureTokens, USAGE_NAMES } from './metrics.js';

/** A unit of work, named by the GenAI conventions. Nothing in it may be content. */
export interface Observed<T> {
  readonly kind: 'invoke_agent' | 'chat' | 'execute_tool';
  /** The operation, the model or the tool. */
  readonly subject: string;
  /** For a model request: the service's well-known name or, failing that, its name in the options. */
  readonly providerName?: string;
  readonly run: { readonly id: string; readonly start: { readonly conversationId?: string } };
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
  const identity: Attributes = { 'gen_ai.operation.name': kind };
  identity[SUBJECT_ATTRIBUTES[kind]] = subject;
  if (kind === 'chat') identity['gen_ai.provider.name'] = providerName;
  if (kind === 'execute_tool') identity['gen_ai.tool.type'] = 'function';
  // A sampler sees only the attributes that a span starts with.
  const span = trace.getTracer('toolgate').startSpan(`${kind} ${subject}`, {
    kind: kind === 'chat' ? SpanKind.CLIENT : SpanKind.INTERNAL,
    attributes: identity,
  });
  if (!trace.isSpanContextValid(span.spanContext()) && !instruments()) return work();

  const { id, start } = observed.run;
  span.setAttributes({ 'toolgate.run.id': id, 'gen_ai.conversation.id': start.conversationId });
  const startedAt = performance.now();
  const finish = ({ outcome, failed, usage }: ReturnType<Observed<T>['describe']>) => {
    const ended = failed ? { ...identity, 'error.type': outcome } : identity;
    const attributes = { ...ended, 'toolgate.outcome': outcome };
    instruments()?.duration[kind].record((performance.now() - startedAt) / 1000, attributes);
    if (kind === 'chat') measureTokens(usage, ended);
    span.setAttributes(attributes);
    if (usage) span.setAttributes(kind === 'chat' ? ofReply(usage, outcome) : ofRun(usage));
    // The error itself is not recorded: its message and stack may hold content.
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

function ofReply(usage: TokenUsage, stop: string): Attributes {
  const counts = USAGE_NAMES.map(([field, name]) => [`gen_ai.${name}`, usage[field]] as const);
  return { ...Object.fromEntries(counts), 'gen_ai.response.finish_reasons': [stop] };
}

/** These are totals since the run began. Under `gen_ai.usage`, each resume would count them again. */
function ofRun(usage: TokenUsage): Attributes {
  return {
    'toolgate.run.input_tokens': usage.inputTokens,
    'toolgate.run.output_tokens': usage.outputTokens,
  };
}
