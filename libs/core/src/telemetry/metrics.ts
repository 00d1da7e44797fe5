import { createNoopMeter, metrics, type Attributes, type MeterProvider } from '@opentelemetry/api';
import type { TokenUsage } from '../model/provider.js';

const SECONDS = [
  0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92,
];
const TOKENS = Array.from({ length: 14 }, (_, power) => 4 ** power);
const WAITS = [1, 10, 60, 300, 900, 3600, 14_400, 86_400, 604_800];

function createInstruments(provider: MeterProvider) {
  const meter = provider.getMeter('toolgate');
  if (meter === createNoopMeter()) return undefined;
  const histogram = (name: string, unit: string, explicitBucketBoundaries: number[]) =>
    meter.createHistogram(name, { unit, advice: { explicitBucketBoundaries } });
  return {
    duration: histogram('gen_ai.client.operation.duration', 's', SECONDS),
    tokens: histogram('gen_ai.client.token.usage', '{token}', TOKENS),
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

export function measureTokens(usage: TokenUsage, attributes: Attributes): void {
  const tokens = instruments()?.tokens;
  tokens?.record(usage.inputTokens, { ...attributes, 'gen_ai.token.type': 'input' });
  tokens?.record(usage.outputTokens, { ...attributes, 'gen_ai.token.type': 'output' });
}
