import { describe, expect, test } from '@jest/globals';
import { createCache } from 'cache-manager';
import { PolicyDecision } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER } from '../support/desk.js';

describe('retries', () => {
  test('a retryable failure is retried, a bounded number of times', async () => {
    const { model, ask } = await desk();
    model.fails('rate-limit').fails('connection').says('ok');
    expect(await ask()).toBe('ok');
    model.fails().fails().fails();
    expect(await failure(ask())).toMatchObject({ failure: 'unavailable' });
    model.fails('authentication');
    await failure(ask());
    model.assertDone();
  });

  test('Retry-After is waited for, unless it is longer than the longest wait', async () => {
    const { model, ask } = await desk();
    const startedAt = Date.now();
    model.fails('rate-limit', { retryAfterMs: 60 }).replies(() => String(Date.now() - startedAt));
    expect(Number(await ask())).toBeGreaterThanOrEqual(59);
    model.fails('rate-limit', { retryAfterMs: 61_000 });
    expect(await failure(ask())).toMatchObject({ retryAfterMs: 61_000 });
  });

  test('a request that hangs times out, and is retried', async () => {
    const { model, ask } = await desk({ bounds: { modelTimeoutMs: 20 } });
    model.replies(() => new Promise(() => {})).says('ok');
    expect([await ask(), model.requests[0].signal.aborted]).toEqual(['ok', true]);
  });
});

describe('fallbacks', () => {
  async function routed(allowedProviders) {
    const [a, b, c] = [new FakeModel(), new FakeModel(), new FakeModel()];
    const shop = await desk({
      providers: { a, b, c },
      models: {
        default: {
          provider: 'a',
          model: 'm',
          fallbacks: ['spare', 'n'],
          maxTokens: 9,
          providerOptions: { x: 1, y: 1 },
        },
        spare: { provider: 'b', model: 'm' },
        n: 'c',
      },
      policy: allowAll({ allowedProviders, allowedModels: ['m', 'n'] }),
      operation: { model: undefined, providerOptions: { a: { y: 2 } } },
      refund: { security: AUTO },
    });
    return { ...shop, a, b, c };
  }

  test('in mid-run the next model takes over, with no tool repeated', async () => {
    const { ask, a, b, refunds } = await routed(['a', 'b', 'c']);
    a.calls('refund', ORDER).fails('bad-request');
    b.calls('lookup').says('ok');
    expect([await ask(), refunds.length, a.requests.length]).toEqual(['ok', 1, 2]);
    expect(a.requests[0]).toMatchObject({ maxTokens: 9, providerOptions: { x: 1, y: 2 } });
    expect(b.requests[0]).toMatchObject({ maxTokens: undefined, providerOptions: undefined });
  });

  test('a fallback that policy denies is passed over, with evidence', async () => {
    const { ask, a, b, c, events, evidenceOf } = await routed(['a', 'c']);
    a.fails('authentication');
    c.says('ok');
    expect([await ask(), b.requests, c.requests[0].model]).toEqual(['ok', [], 'n']);
    const asked = (await evidenceOf(events[0].workflowRunId)).filter(
      (record) => record.providerName,
    );
    expect(asked.map((record) => `${record.providerName} ${record.decision}`)).toEqual([
      'a ALLOW',
      'b DENY',
      'c ALLOW',
    ]);
  });

  test('a refusal is not taken to another model', async () => {
    const { ask, a, b } = await routed(['a', 'b', 'c']);
    a.replies({ stop: 'refused' });
    expect([(await failure(ask())).failure, b.requests]).toEqual(['refused', []]);
  });
});

describe('usage', () => {
  test('it is summed over the run, with cost where the alias has prices', async () => {
    const prices = { input: 2, output: 10, cacheRead: 0.5 };
    const { model, ask } = await desk({
      models: { default: { model: 'm', prices } },
      operation: { model: undefined },
    });
    model
      .replies({ calls: [{ name: 'lookup' }], usage: { inputTokens: 1000, outputTokens: 100 } })
      .replies({
        text: 'ok',
        usage: { inputTokens: 3000, cacheReadTokens: 2000, outputTokens: 100, reasoningTokens: 40 },
      });
    let summary;
    await ask({ onFinish: (finished) => (summary = finished) });
    expect(summary).toEqual({
      workflowRunId: expect.any(String),
      steps: 2,
      usage: {
        inputTokens: 4000,
        outputTokens: 200,
        cacheReadTokens: 2000,
        cacheWriteTokens: 0,
        reasoningTokens: 40,
        cost: expect.closeTo(0.007, 9),
      },
    });
  });

  test('the token budget holds when a server reports no usage', async () => {
    const { model, ask } = await desk({ operation: { tokenBudget: 1000 } });
    model.otherwise(() => ({ calls: [{ name: 'lookup' }] }));
    expect(await failure(ask())).toMatchObject({ limit: 'tokenBudget' });
  });

  test('the token budget survives a suspension', async () => {
    const { model, ask, approvals, runs, lookups } = await desk({
      operation: { tokenBudget: 100 },
    });
    const usage = { inputTokens: 50, outputTokens: 10 };
    model
      .replies({ calls: [{ name: 'refund', input: ORDER }], usage })
      .replies({ calls: [{ name: 'lookup' }], usage });
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.approve(approvalId, { approver: bob });
    expect(await failure(runs.resume(workflowRunId))).toMatchObject({
      limit: 'tokenBudget',
      effects: [{ status: 'done' }],
    });
    expect(lookups).toEqual([]);
  });
});

describe('the answer cache', () => {
  async function cached({ operation, ...options } = {}) {
    const shop = await desk({
      cache: createCache(),
      operation: { cacheable: true, tools: [], ...operation },
      ...options,
    });
    shop.model.otherwise(() => `answer ${shop.model.requests.length}`);
    return shop;
  }

  test('it is keyed by request, tenant and principal, and holds nothing readable', async () => {
    const cache = createCache();
    const stored = [];
    cache.on('set', ({ key, value }) => stored.push(key, Buffer.from(value, 'base64').toString()));
    const { ask } = await cached({ cache });
    const answers = [
      await ask(),
      await ask(),
      await ask({}, ann, 'Other'),
      await ask({}, { ...ann, id: 'dee' }),
      await ask({}, { ...ann, tenantId: 't2' }),
    ];
    expect(answers).toEqual(['answer 1', 'answer 1', 'answer 2', 'answer 3', 'answer 4']);
    expect([new Set(stored).size, /answer|Help/.test(stored.join())]).toEqual([8, false]);
  });

  test.each(['BEFORE_PROVIDER_INVOCATION', 'BEFORE_RESPONSE_RETURN'])(
    'a hit is checked at %s',
    async (at) => {
      let closed = false;
      const { ask } = await cached({
        rules: [{ at, decide: () => (closed ? PolicyDecision.Deny('No') : undefined) }],
      });
      await ask();
      closed = true;
      expect(await failure(ask())).toMatchObject({ enforcementPoint: at });
    },
  );

  test('tools, a conversation or a missing principal rule it out', async () => {
    const withTools = await cached({ operation: { tools: ['lookup'] } });
    expect([await withTools.ask(), await withTools.ask()]).toEqual(['answer 1', 'answer 2']);
    const { ask, resolve } = await cached({ requirePrincipal: true });
    expect([await ask({ conversationId: 'a' }), await ask({ conversationId: 'b' })]).toEqual([
      'answer 1',
      'answer 2',
    ]);
    expect([await resolve('Help'), await resolve('Help')]).toEqual(['answer 3', 'answer 4']);
  });

  test('a cache that is down is passed over', async () => {
    const down = () => Promise.reject(new Error('redis://user:hunter2@host'));
    const { ask, logs } = await cached({ cache: { get: down, set: down } });
    expect([await ask(), logs.length, logs.join().includes('hunter2')]).toEqual([
      'answer 1',
      2,
      false,
    ]);
  });
});
