import { expect, test } from '@jest/globals';
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { AlwaysOffSampler } from '@opentelemetry/sdk-trace-base';
import { ann, bob, desk, failure, ORDER } from '../support/desk.js';
import { lookUp } from './support.js';
import { startTelemetry } from './telemetry-sdk.js';

const usage = { inputTokens: 100, outputTokens: 20, cacheReadTokens: 60, reasoningTokens: 5 };
const CHAT = {
  'gen_ai.operation.name': 'chat',
  'gen_ai.provider.name': 'fake',
  'gen_ai.request.model': 'm',
};

test("spans nest under the caller's, and a tool's own spans under the tool", async () => {
  const sdk = startTelemetry();
  const tracer = trace.getTracer('application');
  const shop = await desk({ lookup: { execute: async () => tracer.startSpan('query').end() } });
  shop.model.calls([{ name: 'lookup' }, { name: 'lookup' }]).says('Done');
  await tracer.startActiveSpan('request', (span) => shop.ask().finally(() => span.end()));

  const names = new Map(sdk.spans().map((span) => [span.spanContext().spanId, span.name]));
  const edges = sdk
    .spans()
    .map((span) => `${names.get(span.parentSpanContext?.spanId)} > ${span.name}`);
  expect(edges.sort()).toEqual([
    'execute_tool lookup > query',
    'execute_tool lookup > query',
    'invoke_agent resolve > chat m',
    'invoke_agent resolve > chat m',
    'invoke_agent resolve > execute_tool lookup',
    'invoke_agent resolve > execute_tool lookup',
    'request > invoke_agent resolve',
    'undefined > request',
  ]);
});

test('spans and metrics carry names, outcomes and tokens, and nothing else', async () => {
  const sdk = startTelemetry();
  const shop = await desk();
  shop.model.replies({ calls: [{ name: 'lookup' }], usage }).replies({ text: 'Done', usage });
  await shop.ask();

  const [chat, tool, , agent] = sdk.spans();
  const run = {
    'toolgate.run.id': (await shop.runs.list({ tenantId: 't1' })).items[0].workflowRunId,
  };
  expect([chat.kind, tool.kind, agent.kind]).toEqual([
    SpanKind.CLIENT,
    SpanKind.INTERNAL,
    SpanKind.INTERNAL,
  ]);
  expect(chat.attributes).toEqual({
    ...run,
    ...CHAT,
    'toolgate.outcome': 'calls',
    'gen_ai.response.finish_reasons': ['calls'],
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.output_tokens': 20,
    'gen_ai.usage.cache_read.input_tokens': 60,
    'gen_ai.usage.cache_write.input_tokens': 0,
    'gen_ai.usage.reasoning.output_tokens': 5,
  });
  expect(tool.attributes).toEqual({
    ...run,
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'lookup',
    'gen_ai.tool.type': 'function',
    'toolgate.outcome': 'success',
  });
  expect(agent.attributes).toEqual({
    ...run,
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': 'resolve',
    'toolgate.outcome': 'completed',
    'toolgate.run.input_tokens': 200,
    'toolgate.run.output_tokens': 40,
  });

  const metrics = await sdk.metrics();
  expect(metrics).toMatchObject({
    'gen_ai.invoke_agent.duration': [{ value: { count: 1 } }],
    'gen_ai.execute_tool.duration': [{ value: { count: 1 } }],
    'gen_ai.client.inference.duration': [{ attributes: CHAT }, { attributes: CHAT }],
    'gen_ai.client.inference.operation.input_tokens': [{ value: { count: 2, sum: 200 } }],
    'gen_ai.client.inference.operation.output_tokens': [{ value: { count: 2, sum: 40 } }],
    'gen_ai.client.inference.usage.input_tokens': [
      { value: 200, attributes: { ...CHAT, 'gen_ai.token.modality': 'unknown' } },
    ],
    'gen_ai.client.inference.usage.output_tokens': [{ value: 40 }],
    'gen_ai.client.inference.usage.cache_read.input_tokens': [{ value: 120 }],
    'gen_ai.client.inference.usage.reasoning.output_tokens': [{ value: 10 }],
  });
  expect(metrics['gen_ai.client.inference.usage.cache_write.input_tokens']).toBeUndefined();
  expect(JSON.stringify(metrics)).not.toContain(run['toolgate.run.id']);
});

test('each failed attempt is an error span with a code', async () => {
  const sdk = startTelemetry();
  const shop = await desk({ lookup: { execute: () => Promise.reject(new Error('no')) } });
  shop.model.fails('unavailable').calls('lookup').fails('bad-request');
  await failure(shop.ask());
  const errors = sdk.spans().filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(errors.map(({ name, attributes }) => [name, attributes['error.type']])).toEqual([
    ['chat m', 'unavailable'],
    ['execute_tool lookup', 'unclassified'],
    ['chat m', 'bad-request'],
    ['invoke_agent resolve', 'interrupted'],
  ]);
  expect((await sdk.metrics())['gen_ai.client.inference.operation.input_tokens']).toHaveLength(3);
});

test('a suspension is no error, and denials and the time to approval are measured', async () => {
  const sdk = startTelemetry();
  const shop = await desk();
  shop.model.calls('refund', ORDER).says('Refunded');
  const { approvalId, workflowRunId } = await failure(
    shop.ask({}, { ...ann, permissions: ['payment.refund'] }),
  );
  await shop.approvals.approve(approvalId, { approver: bob });
  await shop.runs.resume(workflowRunId);

  expect(sdk.spans().filter(({ name }) => name === 'invoke_agent resolve')).toMatchObject(
    ['suspended', 'completed'].map((outcome) => ({
      status: { code: SpanStatusCode.UNSET },
      attributes: { 'toolgate.outcome': outcome, 'toolgate.run.id': workflowRunId },
    })),
  );
  expect(await sdk.metrics()).toMatchObject({
    'toolgate.approval.duration': [
      {
        value: { count: 1 },
        attributes: { 'gen_ai.tool.name': 'refund', 'toolgate.outcome': 'approved' },
      },
    ],
    'toolgate.policy.denials': [
      {
        value: 1,
        attributes: {
          'gen_ai.tool.name': 'lookup',
          'toolgate.enforcement_point': 'BEFORE_TOOL_EXPOSURE',
        },
      },
    ],
  });
});

test('an SDK that is registered late is used, and metrics do not depend on sampling', async () => {
  const shop = await desk();
  await lookUp(shop);
  const sdk = startTelemetry({ sampler: new AlwaysOffSampler() });
  await lookUp(shop);
  expect(sdk.spans()).toEqual([]);
  expect((await sdk.metrics())['gen_ai.invoke_agent.duration']).toMatchObject([
    { value: { count: 1 } },
  ]);
});
