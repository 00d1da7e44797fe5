import { afterEach, expect, test } from '@jest/globals';
import { Injectable, UseGuards, UsePipes } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Exclude } from 'class-transformer';
import {
  AiService,
  AiTool,
  ask,
  FunctionBridge,
  Operation,
  PolicyDecision,
  runAs,
  Toolgate,
  ToolgateModule,
} from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { allowAll, ann, AUTO, REFUND_INPUT, SECRET } from '../support/desk.js';
import { linesOf, of, over, rule } from './support.js';

class Order {
  total = 100;
  paidAt = new Date('2026-01-01');
  @Exclude()
  cardToken = 'tok_hidden';

  get isLarge() {
    return this.total > 50;
  }
}

let app;
afterEach(() => app.close());

/** A refund whose guard refuses the second call, and whose pipe loads the order. */
async function shop(options = {}) {
  const touched = [];
  let guarded = 0;
  const guard = { canActivate: () => (touched.push('guard'), ++guarded !== 2) };
  const pipe = { transform: (input) => (touched.push('pipe'), { ...input, order: new Order() }) };

  @Injectable()
  class Tools {
    @AiTool({ description: 'Refund', inputType: REFUND_INPUT, trust: 'trusted', ...AUTO })
    @UseGuards(guard)
    @UsePipes(pipe)
    refund(_input: object) {
      touched.push('tool');
    }
  }
  @AiService()
  class Assistant {
    @Operation({ model: 'm', tools: ['refund'], onDenied: 'continue' })
    help() {
      return ask('Help');
    }
  }

  const model = new FakeModel();
  const module = await Test.createTestingModule({
    imports: [
      ToolgateModule.forRoot({
        providers: { fake: model },
        policy: allowAll(),
        store: sqliteStore({ path: ':memory:' }),
        secret: SECRET,
        logger: { warn() {}, error() {} },
        ...options,
      }),
    ],
    providers: [Tools, Assistant],
  }).compile();
  app = await module.init();
  for (const amount of [5, 13]) model.calls('refund', of(amount));
  model.says('Done');
  await runAs(ann, () => app.get(Assistant).help());
  touched.length = 0;
  return { toolgate: app.get(Toolgate), touched };
}

test('guards and pipes do not run, and what they made of a call is used as it was stored', async () => {
  const { toolgate, touched } = await shop();
  const denying = (holds) =>
    toolgate.replay({
      rules: [rule(({ input }) => (holds(input) ? PolicyDecision.Deny('No', 'no') : undefined))],
    });
  expect(await toolgate.replay()).toMatchObject({ unchanged: true, calls: 2, undecidable: 0 });
  expect(linesOf(await denying(({ order, amount }) => order.total > amount))).toEqual([
    'refund 0 ALLOW > DENY no',
  ]);
  // Its stored JSON has no getter, no date and no class, so a rule would go wrong on it.
  for (const reads of [
    ({ order }) => order.isLarge,
    ({ order }) => order.paidAt < new Date(),
    ({ order }) => order instanceof Order,
  ])
    expect(await denying(reads)).toMatchObject({
      changed: [],
      undecidableBy: { 'input-not-rebuilt': 1 },
    });
  expect(touched).toEqual([]);
});

test('a call to a hidden tool never met its guards, so it cannot be decided', async () => {
  const { toolgate } = await shop({ policy: allowAll({ allowedTools: [] }) });
  expect(await toolgate.replay({ policy: allowAll() })).toMatchObject({
    unchanged: false,
    undecidableBy: { 'facts-not-stored': 2 },
    tools: [{ shownInRuns: 1 }],
  });
});

test('calls from the function bridge are replayed too', async () => {
  const { toolgate } = await shop({ policy: allowAll({ allowedTools: ['refund'] }) });
  const call = {
    id: 'a',
    type: 'function',
    function: { name: 'refund', arguments: JSON.stringify(of(500)) },
  };
  const message = { role: 'assistant', content: null, tool_calls: [call] };
  await runAs(ann, async () => {
    const { chat } = await app
      .get(FunctionBridge)
      .select({ functions: ['refund'], trust: 'trusted' });
    await (
      await chat.parse({ choices: [{ index: 0, finish_reason: 'tool_calls', message }] })
    ).execute();
  });
  expect(await toolgate.replay()).toMatchObject({ unchanged: true, calls: 3 });
  expect(linesOf(await toolgate.replay({ rules: [over(100)] }))).toEqual([
    'refund 0 ALLOW > DENY too-much',
  ]);
});

test('a disclosure leaves out the hidden fields of what a pipe loaded', async () => {
  const { toolgate } = await shop();
  const [{ workflowRunId }] = (await toolgate.runs.list({ tenantId: 't1' })).items;
  const by = { ...ann, permissions: ['toolgate.evidence.disclose'] };
  const { inputs } = await toolgate.evidence.disclose(workflowRunId, { call: 0, by });
  const order = { total: 100, paidAt: '2026-01-01T00:00:00.000Z' };
  expect(inputs.map(({ input }) => input)).toEqual([{ ...of(5), order }]);
  const digest = await toolgate.evidence.digest(workflowRunId, { ...of(5), order: new Order() });
  const { evidence } = await toolgate.runs.timeline(workflowRunId);
  expect(evidence.find(({ event }) => event === 'intent').inputDigest).toBe(digest);
});
