import { describe, expect, test } from '@jest/globals';
import { PolicyDecision, StoreException, ToolResult } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { ann, ORDER, until } from '../support/desk.js';
import { ADAPTERS, consoleApp } from './console-app.js';
import { recordedIn } from '../support/recorded.js';

const AUTO = { risk: 'LOW', approval: 'AUTO' };
const bearing = ({ challenge }) => ({ 'toolgate-challenge': challenge });

/** A store that goes down, once `fails` says so of a commit, until it is mended. */
function breakable(fails) {
  const real = sqliteStore({ path: ':memory:' });
  const state = { isDown: false, isMended: false };
  const down = () => Promise.reject(new StoreException('The store is down.'));
  const store = {
    ...real,
    loadRun: (id) => (state.isDown ? down() : real.loadRun(id)),
    commit(commit) {
      state.isDown ||= !state.isMended && fails(commit);
      return state.isDown ? down() : real.commit(commit);
    },
  };
  return { store, mend: () => Object.assign(state, { isDown: false, isMended: true }) };
}

describe.each(Object.keys(ADAPTERS))('a run that outlives its request, on %s', (adapter) => {
  test('after a write and an outage, the caller is sent to a result that arrives', async () => {
    const { call, model, refunds } = await consoleApp({
      adapter,
      refund: AUTO,
      toolgate: { retry: { maxAttempts: 1 }, recovery: { intervalMs: 10 } },
    });
    let answer;
    const answered = new Promise((resolve) => (answer = resolve));
    model
      .calls('refund', ORDER)
      .fails('rate-limit')
      .replies(() => answered);

    const { status, headers, body } = await call('ann', '/ask', { text: 'Refund me' });
    expect([status, headers.get('location')]).toEqual([409, body.resultUrl]);
    expect(body).toMatchObject({
      effectsMade: true,
      outlook: 'continues',
      message: expect.stringContaining('goes on by itself'),
    });
    const result = () => call(null, body.resultUrl, undefined, bearing(body));
    expect((await result()).status).toBe(202);
    answer('Refunded');
    await until(async () => (await result()).body.result === 'Refunded');
    expect(refunds).toHaveLength(1);
  });

  test('an approval whose expiry can lead to a write says what has changed so far', async () => {
    const rules = [
      { tool: 'refund', decide: () => PolicyDecision.RequireApproval({ timeoutMs: 60_000 }) },
    ];
    const { suspend } = await consoleApp({ adapter, refund: AUTO, toolgate: { rules } });
    expect(await suspend()).toMatchObject({
      effectsMade: true,
      outlook: 'continues',
      message: expect.stringContaining('It has changed nothing yet.'),
    });
  });

  test('a write in doubt says so, and where its result will be', async () => {
    const execute = () => ToolResult.TransientFailure('Timed out');
    const { call, suspend } = await consoleApp({ adapter, refund: { ...AUTO, execute } });
    const body = await suspend();
    expect(body.message).toContain('waits until that is settled');
    const result = await call(null, body.resultUrl, undefined, bearing(body));
    expect([result.status, result.body.status]).toEqual([202, 'unknown']);
  });
});

test('when the store cannot say whether a write began, no answer claims that nothing happened', async () => {
  const { store, mend } = breakable((commit) => recordedIn(commit).includes('"intent"'));
  const { call, suspend } = await consoleApp({ refund: AUTO, toolgate: { store } });
  const body = await suspend();
  expect(body).toMatchObject({
    statusCode: 409,
    outlook: 'unknown',
    effectsMade: true,
    message: expect.stringMatching(/not known.*fetch its result/),
  });
  expect((await call(null, body.resultUrl, undefined, bearing(body))).body).toMatchObject({
    statusCode: 503,
    outlook: 'unknown',
    effectsMade: true,
    message: expect.stringMatching(/not known.*Try again/),
  });
  mend();
});

test('a result that was erased still says that its run has written', async () => {
  const { call, model, toolgate } = await consoleApp({ refund: AUTO });
  model.calls('refund', ORDER).says('Refunded');
  await call('ann', '/ask', { text: 'Refund me' });
  const [{ workflowRunId }] = (await toolgate.runs.list({ tenantId: 't1' })).items;
  await toolgate.runs.erase(ann);
  expect((await call('ann', `runs/${workflowRunId}/result`)).body).toMatchObject({
    statusCode: 410,
    effectsMade: true,
  });
});
