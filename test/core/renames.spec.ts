import { afterAll, describe, expect, test } from '@jest/globals';
import Database from 'better-sqlite3';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqliteStore } from 'toolgate/sqlite';
import { runAs } from 'toolgate/standalone';
import { allowAll, ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';

const folder = mkdtempSync(join(tmpdir(), 'toolgate-renames-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const KEYED = { security: AUTO, effectKey: ({ orderId }) => orderId };
const LIMITED = {
  security: AUTO,
  limits: [{ name: 'once', per: 'principal', max: 1, windowMs: 3_600_000 }],
};
const PAY_BACK = { name: 'payBack', formerNames: ['refund'] };
const SETTLE = { name: 'settle', formerNames: ['resolve'] };

let stores = 0;

/** One store, on which any number of versions of the shop can be deployed. They all stay up. */
function cluster(usual = {}) {
  const path = join(folder, `${++stores}.db`);
  const paid = [];
  const clock = { aheadMs: 0 };
  async function deploy(tool = {}, operation = {}, options = {}) {
    const { name = 'refund' } = tool;
    const store = sqliteStore({ path });
    const shop = await desk({
      store: { ...store, now: () => store.now() + clock.aheadMs },
      policy: allowAll({ allowedTools: ['*'], allowedPermissions: ['*'] }),
      refund: { ...usual, execute: () => paid.push(name), ...tool },
      operation: { tools: ['lookup', name], ...operation },
      ...options,
    });
    const pay = (input = ORDER, askOptions = {}) => {
      shop.model.reset();
      shop.model.calls(name, input).says('Done');
      return shop.ask(askOptions).catch((error) => error);
    };
    return { ...shop, pay };
  }
  /** Leaves the store without its book of names, as 0.1 did. */
  function forgetNames() {
    const database = new Database(path);
    database.exec(`delete from toolgate_settings where name not like 'keyring%'`);
    database.close();
  }
  return { deploy, paid, clock, forgetNames };
}

describe.each([
  ['a store that knows the name', false],
  ['a store with no book of names', true],
])('on %s', (_, hasNoBook) => {
  async function paidOnce(usual, askOptions = {}) {
    const shops = cluster(usual);
    const old = await shops.deploy();
    const first = await old.pay(ORDER, askOptions);
    if (hasNoBook) shops.forgetNames();
    return { ...shops, old, first };
  }

  test('effect keys hold in both directions, and after formerNames is removed', async () => {
    const { deploy, paid, old } = await paidOnce(KEYED);
    const renamed = await deploy(PAY_BACK);
    expect(await renamed.pay()).toBe('Done');
    await renamed.pay({ ...ORDER, orderId: 'o2' });
    await old.pay({ ...ORDER, orderId: 'o2' });
    for (const tool of [{ name: 'payBack' }, { name: 'third', formerNames: ['payBack'] }, {}])
      expect(await (await deploy(tool)).pay()).toBe('Done');
    expect(paid).toEqual(['refund', 'payBack']);
  });

  test('a limit goes on counting', async () => {
    const { deploy } = await paidOnce(LIMITED);
    const second = await (await deploy(PAY_BACK)).pay({ ...ORDER, orderId: 'o2' });
    expect(second.reasonCode).toBe('limit-exceeded');
  });

  test('a repeat is still one', async () => {
    const { deploy } = await paidOnce({ security: AUTO });
    const { approvals } = await (await deploy(PAY_BACK)).pay();
    expect(approvals).toMatchObject([{ kind: 'confirmation', repeatOf: { status: 'done' } }]);
  });

  test("an operation's idempotency keys hold", async () => {
    const key = { idempotencyKey: 'k' };
    const { deploy, paid } = await paidOnce({ security: AUTO, repeats: 'allow' }, key);
    for (const operation of [SETTLE, { name: 'settle' }])
      expect(await (await deploy({}, operation)).pay(ORDER, key)).toBe('Done');
    expect(paid).toHaveLength(1);
  });

  test('recovery makes an approved call after both are renamed, with no new approval', async () => {
    const { deploy, paid, first } = await paidOnce({});
    await (await deploy(PAY_BACK, SETTLE)).pay({ ...ORDER, orderId: 'o2' });
    const next = await deploy(
      { name: 'payBack' },
      { name: 'settle' },
      { recovery: { intervalMs: 10 } },
    );
    next.model.says('Done');
    await next.approvals.approve(first.approvalId, { approver: bob });
    await until(async () => (await next.runs.get(first.workflowRunId)).result === 'Done');
    expect(paid).toEqual(['payBack']);
    expect(next.model.requests[0].tools.map(({ name }) => name)).toEqual(['lookup', 'payBack']);
  });

  test('a tool renamed without formerNames, or with a misspelt one, stops start-up', async () => {
    const { deploy } = await paidOnce(KEYED);
    for (const formerNames of [undefined, ['refnud']]) {
      const error = await failure(deploy({ name: 'payBack', formerNames }));
      expect([error.name, error.message]).toEqual([
        'ConfigurationException',
        expect.stringContaining("formerNames: ['refund']"),
      ]);
    }
    await deploy(PAY_BACK);
  });

  test('an operation renamed without formerNames is logged, and refuses to run', async () => {
    const key = { idempotencyKey: 'k' };
    const { deploy, paid } = await paidOnce({ security: AUTO, repeats: 'allow' }, key);
    const renamed = await deploy({}, { name: 'settle' });
    await until(() => renamed.logs.some((line) => line.includes("formerNames: ['resolve']")));
    expect((await renamed.pay(ORDER, key)).name).toBe('ConfigurationException');
    expect(paid).toHaveLength(1);
  });
});

test('start-up reads a bounded part of a large store, and takes what has gone to be in use', async () => {
  const real = sqliteStore({ path: ':memory:' });
  const run = { operation: 'resolve', status: 'completed', requestKey: null, updatedAt: 1 };
  const intent = { family: 'tool.execution', event: 'intent', toolName: 'payBack' };
  const store = {
    ...real,
    async *readEvidence() {
      for (;;) yield { run, evidence: JSON.stringify(intent) };
    },
  };
  const logs = [];
  const logger = { warn: (line) => logs.push(line), error() {} };
  await expect(desk({ store, logger })).rejects.toThrow("formerNames: ['payBack']");
  expect(logs.join()).toContain('a sample of the stored runs');
});

test('a rollback finishes what waits under the new names', async () => {
  const { deploy, paid } = cluster();
  await deploy();
  const { approvalId, workflowRunId } = await (await deploy(PAY_BACK, SETTLE)).pay();
  const rolledBack = await deploy();
  await rolledBack.pay({ ...ORDER, orderId: 'o2' });
  await rolledBack.approvals.approve(approvalId, { approver: bob });
  expect(await rolledBack.runs.resume(workflowRunId)).toBe('Done');
  expect(paid).toEqual(['refund']);
});

test('a call through the function bridge waits through a rename, and its key holds', async () => {
  const { deploy, paid } = cluster();
  async function execute({ toolgate }, name) {
    const { chat } = await runAs(ann, () => toolgate.functions.select({ functions: [name] }));
    const call = {
      id: 'c',
      type: 'function',
      function: { name, arguments: JSON.stringify(ORDER) },
    };
    const message = { role: 'assistant', content: null, tool_calls: [call] };
    const reply = await chat.parse(
      { choices: [{ finish_reason: 'tool_calls', message }] },
      { idempotencyKey: 'k' },
    );
    return reply.execute();
  }
  const { approvalId } = await failure(execute(await deploy(), 'refund'));
  const renamed = await deploy(PAY_BACK);
  await renamed.approvals.approve(approvalId, { approver: bob });
  await execute(renamed, 'payBack');
  expect(paid).toEqual(['payBack']);
});

describe('what is new', () => {
  test('starts if it says so, keeps its own keys, and need not say so again', async () => {
    const { deploy, paid } = cluster(KEYED);
    await (await deploy()).pay();
    await (await deploy({ name: 'other', formerNames: [] })).pay();
    await (await deploy({ name: 'other' })).pay();
    await (await deploy()).pay();
    expect(paid).toEqual(['refund', 'other']);
    await expect(deploy({ name: 'other', formerNames: ['refund'] })).rejects.toThrow(
      'cannot be merged',
    );
  });

  test('starts if what has gone had another permission, or was never used', async () => {
    const { deploy } = cluster(KEYED);
    await deploy();
    expect(await (await deploy({ name: 'second' })).pay()).toBe('Done');
    await deploy({ name: 'third', security: { ...AUTO, permission: 'payment.send' } });
  });

  test('starts once the limits of what has gone have run out', async () => {
    const { deploy, clock } = cluster(LIMITED);
    await (await deploy()).pay();
    clock.aheadMs = 1_800_000;
    await expect(deploy({ name: 'payBack' })).rejects.toThrow('formerNames');
    clock.aheadMs = 3_700_000;
    await deploy({ name: 'payBack' });
  });

  test('may be declared before the operation that it resembles', async () => {
    const { deploy } = cluster();
    await (await deploy()).pay();
    const next = await deploy({}, { name: 'settle' });
    next.toolgate.operation({ name: 'resolve', model: 'm', tools: ['refund'] });
    expect((await next.pay()).name).toBe('ApprovalSuspendedException');
    expect(next.logs.join()).not.toContain('formerNames');
  });

  test('cannot take a name that another tool has had', async () => {
    const { deploy } = cluster();
    await deploy(PAY_BACK);
    const reused = { lookup: { name: 'refund' }, operation: { tools: [] } };
    await expect(deploy({ name: 'payBack' }, {}, reused)).rejects.toThrow('present or former name');
  });
});

test.each([['refund'], [['']], [[1]]])('formerNames: %j is refused', async (formerNames) => {
  await expect(desk({ refund: { formerNames } })).rejects.toThrow('formerNames is not valid');
  await expect(desk({ operation: { formerNames } })).rejects.toThrow('formerNames is not valid');
});
