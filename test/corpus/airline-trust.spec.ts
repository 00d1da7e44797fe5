import { expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { CONVERSATIONS, isWrite, SYSTEM, TOOLS } from './airline/recording.js';

// The figure under "How often a write waits" in docs/reference/trust.md.

/** Every id among each tool's arguments. The other tools take none. */
const AUTHORITY = {
  book_reservation: ['user_id', 'flights[].flight_number', 'payment_methods[].payment_id'],
  cancel_reservation: ['reservation_id'],
  send_certificate: ['user_id'],
  update_reservation_baggages: ['reservation_id', 'payment_id'],
  update_reservation_flights: ['reservation_id', 'flights[].flight_number', 'payment_id'],
  update_reservation_passengers: ['reservation_id'],
  get_reservation_details: ['reservation_id'],
  get_user_details: ['user_id'],
};
const supervisor = { id: 'supervisor', permissions: ['booking:approve'] };

/** Replays every conversation after one untrusted read, and approves whatever waits. */
async function replayAll(authorityOf) {
  const model = new FakeModel();
  const security = { permission: 'booking', risk: 'LOW', approval: 'AUTO' };
  const seen = { writes: 0, waited: [] };
  let results = [];
  const tools = TOOLS.map(({ name, description, parameters }) =>
    defineTool({
      name,
      description,
      inputType: parameters,
      security,
      trust: 'trusted',
      authority: authorityOf(name),
      // Repeats wait for a reason of their own, which is not measured here.
      ...(isWrite(name)
        ? { sideEffectLevel: 'WRITE', repeats: 'allow' }
        : { sideEffectLevel: 'READ_ONLY' }),
      execute: () => ((seen.writes += Number(isWrite(name))), results.shift()),
    }),
  );
  const inbox = defineTool({
    name: 'read_inbox',
    description: 'Read the latest email',
    sideEffectLevel: 'READ_ONLY',
    security,
    trust: 'untrusted',
    execute: () => 'Our newsletter has moved.',
  });
  const names = [...TOOLS.map(({ name }) => name), 'read_inbox'];
  const toolgate = await createToolgate({
    providers: { fake: model },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: names,
      allowedPermissions: ['booking'],
      allowWorkflowResume: true,
    }),
    store: sqliteStore({ path: ':memory:' }),
    secret: 'a-secret-for-tests-of-32-characters',
    recovery: false,
    tools: [...tools, inbox],
  });
  const reply = toolgate.operation({ name: 'reply', model: 'm', system: SYSTEM, tools: names });

  async function approving(running) {
    try {
      return await running;
    } catch (error) {
      if (!error.approvals) throw error;
      const [{ approvalId }] = error.approvals;
      seen.waited.push(await toolgate.approvals.approve(approvalId, { approver: supervisor }));
      return approving(toolgate.runs.resume(error.workflowRunId));
    }
  }

  try {
    for (const [position, { turns }] of CONVERSATIONS.entries()) {
      // The principal's id is none of the airline's, so it vouches for nothing.
      const customer = { id: `caller-${position}`, permissions: ['booking'] };
      model.reset();
      model.calls('read_inbox');
      for (const { text, steps, answer } of turns) {
        for (const { call } of steps) model.calls(call.name, call.arguments);
        model.says(answer);
        results = steps.filter(({ isRefused }) => !isRefused).map(({ result }) => result);
        await runAs(customer, () => approving(reply(text, { conversationId: 'c' })));
        expect(results).toEqual([]);
      }
      model.assertDone();
    }
  } finally {
    await toolgate.close();
  }
  return seen;
}

test('after an untrusted read, at most 5% of the airline writes wait', async () => {
  const { writes, waited } = await replayAll((name) => AUTHORITY[name] ?? []);
  expect(writes).toBe(181);
  expect(waited.length / writes).toBeLessThanOrEqual(0.05);
  // Four payment ids were made up, and three user ids were cut out of an email address.
  const causes = waited.map(({ authority: [{ path, origin }] }) =>
    [path, origin.from].join(' from '),
  );
  expect(causes.sort((a, b) => a.localeCompare(b))).toEqual([
    ...Array(4).fill('payment_id from model'),
    ...Array(3).fill('user_id from message'),
  ]);
}, 120_000);

test('with no authority declared, every one of them waits', async () => {
  const { writes, waited } = await replayAll(() => undefined);
  expect([writes, waited.length]).toEqual([181, 181]);
}, 120_000);
