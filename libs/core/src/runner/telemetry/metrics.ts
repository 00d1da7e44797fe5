import { createNoopMeter, metrics, type Attributes, type MeterProvider } from '@opentelemetry/api';
import type { TokenUsage } from '../../contracts/model-provider.js';

const series = (length: number, first: number, factor: number) =>
  Array.from({ length }, (_, power) => first * factor ** power);

const CALL_SECONDS = series(14, 0.01, 2);
const RUN_SECONDS = series(13, 0.1, 2);
const TOKENS = series(14, 1, 4);
const WAITS = [1, 10, 60, 300, 900, 3600, 14_400, 86_400, 604_800];

/** What the conventions call each count, on a span and in a counter's name. */
export const USAGE_NAMES = [
  ['inputTokens', 'usage.input_tokens'],
  ['outputTokens', 'usage.output_tokens'],
  ['cacheReadTokens', 'usage.cache_read.input_tokens'],
  ['cacheWriteTokens', 'usage.cache_write.input_tokens'],
  ['reasoningTokens', 'usage.reasoning.output_tokens'],
] as const;

function createInstruments(provider: MeterProvider) {
  const meter = provider.getMeter('toolgate');
  if (meter === createNoopMeter()) return undefined;
  const histogram = (name: string, unit: string, explicitBucketBoundaries: number[]) =>
    meter.createHistogram(name, { unit, advice: { explicitBucketBoundaries } });
  return {
    duration: {
      invoke_agent: histogram('gen_ai.invoke_agent.duration', 's', RUN_SECONDS),
      chat: histogram('gen_ai.client.inference.duration', 's', CALL_SECONDS),
      execute_tool: histogram('gen_ai.execute_tool.duration', 's', CALL_SECONDS),
    },
    inputSize: histogram('gen_ai.client.inference.operation.input_tokens', '{token}', TOKENS),
    outputSize: histogram('gen_ai.client.inference.operation.output_tokens', '{token}', TOKENS),
    usage: USAGE_NAMES.map(([field, name]) => ({
      field,
      counter: meter.createCounter(`gen_ai.client.inference.${name}`, { unit: '{token}' }),
    })),
    approvalWait: histogram('toolgate.approval.duration', 's', WAITS),
    denials: meter.createCounter('toolgate.policy.denials', { unit: '{denial}' }),
  };
}

let source: MeterProvider | undefined;
let cached: ReturnType<typeof createInstruments>;

/** Nothing without an SDK. The API has no proxy for meters, and an SDK may be registered late. */
export function instruments(): typeof cached {
  const provider = metrics.getMeterProvider();
  if (provider !== source) cached = createInstruments((source = provider));
  return cached;
}

export function countDenial(point: string, reasonCode: string, toolName: string | undefined): void {
  instruments()?.denials.add(1, {
    'toolgate.enforcement_point': point,
    'toolgate.reason_code': reasonCode,
    ...(toolName && { 'gen_ai.tool.name': toolName }),
  });
}

export function measureApproval(toolName: string, status: string, waitedMs: number): void {
  instruments()?.approvalWait.record(waitedMs / 1000, {
    'gen_ai.tool.name': toolName,
    'toolgate.outcome': status,
  });
}

/** Histograms count every request, a failed one as 0. Counters take only what was spent. */
export function measureTokens(usage: TokenUsage | undefined, attributes: Attributes): void {
  const meters = instruments();
  if (!meters) return;
  meters.inputSize.record(usage?.inputTokens ?? 0, attributes);
  meters.outputSize.record(usage?.outputTokens ?? 0, attributes);
  const { 'error.type': _failure, ...identity } = attributes;
  // A request may have attachments, and providers do not say how its tokens divide.
  const withModality = { ...identity, 'gen_ai.token.modality': 'unknown' };
  for (const { field, counter } of meters.usage) {
    if (usage?.[field])
      counter.add(usage[field], field === 'reasoningTokens' ? identity : withModality);
  }
}
