// Features whose cost depends on one large value. The model is in this process, and takes no time.
import assert from 'node:assert/strict';
import { sqliteStore } from 'toolgate/sqlite';
import {
  ApprovalSuspendedException,
  createToolgate,
  defineTool,
  PolicyConfiguration,
  runAs,
  type InputType,
  type ModelProvider,
  type ToolgateOptions,
} from 'toolgate/standalone';
import type { ModelReply, ModelRequest } from 'toolgate/spi';
import { zodSchema } from '../contenders/zod-schema.js';
import { perOperation, repeat, sample, type Sample } from '../harness/measure.js';
import { scratchFile } from '../harness/scratch.js';
import { MODEL, type Schema } from '../model/scenario.js';
import { anotherCustomer, CUSTOMER, SECRET } from '../toolgate/application.js';
import { PERMISSION } from '../toolgate/classes.js';
import { dtoOf } from '../toolgate/dto.js';

const LINE: Schema = {
  type: 'object',
  properties: { sku: { type: 'string' }, count: { type: 'integer' }, price: { type: 'number' } },
  required: ['sku', 'count', 'price'],
};
const ORDER: Schema = {
  type: 'object',
  properties: { lines: { type: 'array', items: LINE } },
  required: ['lines'],
};

/** An order of about this many bytes. */
function orderText(bytes: number, count: unknown = 2): string {
  const line = (_: unknown, index: number) => ({ sku: `sku_${index}`, count, price: 9.5 });
  return JSON.stringify({ lines: Array.from({ length: Math.ceil(bytes / 41) }, line) });
}

const usage = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
};
const says = (text: string): ModelReply => ({ text, calls: [], stop: 'end', usage });

const calling = (name: string, input: string): ModelReply => ({
  text: '',
  calls: [{ id: `call_${name}`, name, arguments: input }],
  stop: 'calls',
  usage,
});

const UNATTENDED = { permission: PERMISSION, risk: 'LOW', approval: 'AUTO' } as const;

function start(reply: (request: ModelRequest) => ModelReply, options?: Partial<ToolgateOptions>) {
  const model: ModelProvider = { generate: async (request) => reply(request) };
  return createToolgate({
    providers: { model },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['model'],
      allowedModels: [MODEL],
      allowedTools: options?.tools && ['order', 'pay'],
      allowedPermissions: [PERMISSION],
    }),
    store: sqliteStore({ path: scratchFile('inputs.db') }),
    secret: SECRET,
    ...options,
  });
}

const OPERATION = { name: 'ask', model: MODEL };

/** A call with these arguments. The model answers with whether its result was an error. */
async function toolCall(inputType: InputType, input: string, expected: 'ran' | 'refused') {
  const order = defineTool({
    name: 'order',
    description: 'Price an order',
    inputType,
    sideEffectLevel: 'READ_ONLY',
    security: UNATTENDED,
    execute: () => 'priced',
  });
  const reply = ({ messages }: ModelRequest): ModelReply => {
    const last = messages.at(-1)!;
    if (last.role !== 'tool') return calling('order', input);
    return says(last.results[0]!.isError ? 'refused' : 'ran');
  };
  const toolgate = await start(reply, { tools: [order] });
  const ask = toolgate.operation({ ...OPERATION, tools: ['order'] });
  return async () => assert.equal(await ask('Go'), expected);
}

/** An operation that reads a result and then pays for an order, whose lines choose its target. */
async function readThenPay(
  read: { result: unknown; trust: 'trusted' | 'untrusted' },
  paid: string,
) {
  const order = defineTool({
    name: 'order',
    description: 'Read an order',
    sideEffectLevel: 'READ_ONLY',
    security: UNATTENDED,
    trust: read.trust,
    execute: () => read.result,
  });
  const pay = defineTool({
    name: 'pay',
    description: 'Pay for an order',
    inputType: ORDER,
    security: UNATTENDED,
    trust: 'trusted',
    authority: ['lines[].sku'],
    execute: () => 'paid',
  });
  const replies = [calling('order', '{}'), calling('pay', paid), says('Paid')];
  const toolgate = await start(({ messages }) => replies[messages.length >> 1]!, {
    tools: [order, pay],
  });
  return toolgate.operation({ ...OPERATION, tools: ['order', 'pay'] });
}

const SHORT = { result: 'open', trust: 'trusted' } as const;
const untrustedOrder = (bytes: number) =>
  ({ result: JSON.parse(orderText(bytes)) as unknown, trust: 'untrusted' }) as const;

/** Each sets a feature up for a value of so many bytes, and gives one use of it. */
const FEATURES: Record<string, (bytes: number) => Promise<() => Promise<unknown>>> = {
  'arguments, DTO': (bytes) => toolCall(dtoOf(ORDER), orderText(bytes), 'ran'),
  'arguments, zod': (bytes) => toolCall(zodSchema(ORDER), orderText(bytes), 'ran'),
  'arguments, JSON Schema': (bytes) => toolCall(ORDER, orderText(bytes), 'ran'),
  'arguments, all invalid': (bytes) => toolCall(dtoOf(ORDER), orderText(bytes, 'x'), 'refused'),
  async 'arguments of a write'(bytes) {
    const ask = await readThenPay(SHORT, orderText(bytes));
    return () => runAs(anotherCustomer(), () => ask('Go'));
  },
  async 'arguments of a write and its repeat'(bytes) {
    const ask = await readThenPay(SHORT, orderText(bytes));
    return () =>
      runAs(anotherCustomer(), async () => {
        await ask('Go');
        await assert.rejects(ask('Go'), ApprovalSuspendedException);
      });
  },
  async 'untrusted result, target traced'(bytes) {
    const ask = await readThenPay(untrustedOrder(bytes), orderText(1));
    return () => runAs(anotherCustomer(), () => ask('Pay for sku_0'));
  },
  async 'untrusted result, 50 targets from it'(bytes) {
    const ask = await readThenPay(untrustedOrder(bytes), orderText(2050));
    return () =>
      runAs(anotherCustomer(), () => assert.rejects(ask('Go'), ApprovalSuspendedException));
  },
  async 'a typed answer'(bytes) {
    const answer = says(orderText(bytes));
    const ask = (await start(() => answer)).operation({ ...OPERATION, returns: dtoOf(ORDER) });
    return () => ask('Go');
  },
  async 'a cached answer'(bytes) {
    const entries = new Map<string, string>();
    const cache = {
      get: async (key: string) => entries.get(key),
      set: async (key: string, value: string) => entries.set(key, value),
    };
    const answers = [says(orderText(bytes))];
    const toolgate = await start(() => answers.pop()!, { cache });
    const ask = toolgate.operation({ ...OPERATION, cacheable: true });
    return () => ask('Go');
  },
  async 'an attachment'(bytes) {
    const attachments = [{ mediaType: 'image/png', data: Buffer.alloc(bytes, 'image') }];
    const ask = (await start(() => says('A cat'))).operation(OPERATION);
    return () => ask('Go', { attachments });
  },
  async 'a history of 50 exchanges'(bytes) {
    const answer = says('x'.repeat(bytes / 50));
    const ask = (await start(() => answer)).operation(OPERATION);
    return () => ask('Go', { conversationId: 'one' });
  },
};

export const featureNames = () => Object.keys(FEATURES);

/** CPU microseconds for one operation. */
export async function measure(name: string, bytes: number, batch: number): Promise<number> {
  const use = await FEATURES[name]!(bytes);
  const play = (times: number) => sample(() => runAs(CUSTOMER, () => repeat(times, use)));
  await play(Math.max(50, batch * 5));
  const samples: Sample[] = [];
  while (samples.length < 5) samples.push(await play(batch));
  return perOperation(samples, 'cpu');
}
