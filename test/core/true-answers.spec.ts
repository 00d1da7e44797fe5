import { describe, expect, test } from '@jest/globals';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  AiService,
  ask as askModel,
  Operation,
  runAs,
  StoreException,
  summarizeFailure,
  ToolResult,
} from 'toolgate/standalone';
import { bank, credit, debit, GATED, playing } from '../support/bank.js';
import { ann, AUTO, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';
import { recordedIn } from '../support/recorded.js';

const WHOLE = ['debit a', 'credit b'];
const lost = () => Promise.reject(new StoreException('The connection was lost.'));

async function transferring(options = {}) {
  const made = await bank(options);
  made.model.otherwise(playing([debit(), credit()]));
  return made;
}

describe('a lost reply to a commit', () => {
  /** Every commit fails the first time that it is sent, after it has landed or before. */
  function flakyStore(lands) {
    const seen = new WeakSet();
    return interceptedStore(async (commit, proceed) => {
      if (seen.has(commit)) return proceed();
      seen.add(commit);
      if (lands) await proceed();
      return lost();
    });
  }

  test.each([true, false])('changes no answer (it landed: %p)', async (lands) => {
    const made = await transferring({ store: flakyStore(lands), credit: { security: GATED } });
    const { approvals, runs, events, ledger } = made;
    const { name, approvalId, workflowRunId } = await failure(made.ask({ idempotencyKey: 'k' }));
    expect(name).toBe('ApprovalSuspendedException');
    await approvals.approve(approvalId, { approver: bob });
    expect([await runs.resume(workflowRunId), ledger]).toEqual(['ok', WHOLE]);
    expect(events.map(({ type }) => type)).toEqual([
      'approval.requested',
      'approval.decided',
      'run.completed',
    ]);
  });

  /** The commit with `marker` in its evidence lands, and the store is then down until `restore`. */
  function storeLostAfter(marker) {
    let phase = 'before';
    const store = interceptedStore(async (commit, proceed) => {
      if (phase === 'down') return lost();
      const refusal = await proceed();
      if (phase === 'after' || !recordedIn(commit).includes(marker)) return refusal;
      phase = 'down';
      return lost();
    });
    return { store, restore: () => (phase = 'after') };
  }

  test('of an intent, with the store then down, is answered as unknown and never paid', async () => {
    const { store, restore } = storeLostAfter('"intent"');
    const { ask, runs, ledger } = await transferring({ store, recovery: { intervalMs: 5 } });
    const { name, outlook, workflowRunId } = await failure(ask());
    expect([name, outlook]).toEqual(['StoreException', 'unknown']);
    restore();
    await reaches(runs, workflowRunId, 'interrupted');
    expect([(await runs.get(workflowRunId)).effects, ledger]).toEqual([[], []]);
    expect([await ask(), ledger]).toEqual(['ok', WHOLE]);
  });

  test('of a suspension, with the store then down, does not promise that nothing will happen', async () => {
    const { store, restore } = storeLostAfter('"suspended"');
    const { ask, approvals } = await transferring({ store, debit: { security: GATED } });
    expect((await failure(ask())).outlook).toBe('unknown');
    restore();
    expect((await failure(ask())).approvals[0].repeatOf.status).toBe('waiting');
    expect((await approvals.list({ viewer: bob })).items).toHaveLength(1);
  });

  test('of an outcome, with the store then down, is answered as paid, and the rest follows', async () => {
    const { store, restore } = storeLostAfter('"succeeded"');
    const { ask, runs, ledger } = await transferring({ store, recovery: { intervalMs: 5 } });
    const error = await failure(ask());
    expect(error).toMatchObject({ outlook: 'continues', effects: [{ status: 'done' }] });
    restore();
    await reaches(runs, error.workflowRunId, 'completed');
    expect(ledger).toEqual(WHOLE);
  });
});

describe.each([
  ['erasure', ({ runs }) => runs.erase(ann)],
  ['pruning', ({ runs }) => until(() => runs.prune())],
])('after %s', (_, forget) => {
  test('a run shows the writes that it made and no others, also to a keyed retry', async () => {
    const made = await transferring({
      retentionMs: 1,
      credit: { before: () => ToolResult.PermanentFailure('Locked') },
    });
    await made.ask({ idempotencyKey: 'k' });
    const { workflowRunId, effects: before } = made.events.at(-1);
    await forget(made);
    const effects = [{ ...before[0], toolName: 'debit', toolCallId: '' }];
    expect(await made.runs.get(workflowRunId)).toMatchObject({ pruned: true, effects });
    expect(await failure(made.ask({ idempotencyKey: 'k' }))).toMatchObject({
      reason: 'pruned',
      effects,
    });
    expect(made.ledger).toEqual(['debit a']);
  });
});

test('a key rejoins a call with the same arguments, whatever message is built, and refuses others', async () => {
  const { toolgate, model, ledger } = await transferring();
  @AiService()
  class Teller {
    @Operation({ model: 'm', tools: ['debit', 'credit'] })
    transfer(order, idempotencyKey) {
      return askModel(`Move ${order.cents}. There are ${ledger.length} entries.`, {
        idempotencyKey,
      });
    }
  }
  const teller = toolgate.create(Teller);
  const send = (order) => runAs(ann, () => teller.transfer(order, 'k'));
  await send({ cents: 10, to: 'b' });
  expect(await send({ to: 'b', cents: 10 })).toBe('ok');
  expect(await failure(send({ cents: 10, to: 'c' }))).toMatchObject({
    reason: 'idempotency-conflict',
    effects: [{ toolName: 'debit' }, { toolName: 'credit' }],
  });
  expect([ledger, model.requests.length]).toEqual([WHOLE, 2]);
});

test('a slow intent commit leaves the tool its whole timeout', async () => {
  const store = interceptedStore(async (commit, proceed) => {
    if (recordedIn(commit).includes('"intent"')) await sleep(350);
    return proceed();
  });
  const { model, ask, ledger } = await bank({
    store,
    debit: { timeoutMs: 300, before: () => sleep(10) },
  });
  model.otherwise(playing([debit()]));
  expect([await ask(), ledger]).toEqual(['ok', ['debit a']]);
});

test('oversized arguments are refused, and neither stored nor sent back', async () => {
  const file = sharedFile();
  const { model, ask, ledger, told } = await bank({ open: file.desk });
  model.otherwise(playing([debit('x'.repeat(3_000_000)), credit()]));
  expect([await ask(), ledger, told()]).toEqual([
    'ok',
    [],
    [expect.stringContaining('larger than'), expect.stringMatching(/^Skipped/)],
  ]);
  const [{ bytes }] = file.sql('select sum(length(sealed)) as bytes from toolgate_journal');
  expect(bytes).toBeLessThan(10_000);
  expect(JSON.stringify(model.requests[1].messages).length).toBeLessThan(10_000);
});

describe('a run that waits for an approval that expires', () => {
  const EXPIRING = { permission: 'payment.refund', approval: 'HUMAN_REQUIRED_WITH_TIMEOUT' };
  const waiting = async (options = {}) => {
    const shop = await desk({ refund: { security: EXPIRING }, ...options });
    shop.model.calls('refund', ORDER);
    return { ...shop, error: await failure(shop.ask()) };
  };
  const WRITES = { sideEffectLevel: 'WRITE', security: { ...AUTO, permission: 'order.read' } };

  test('has no effects if every write needs a person', async () => {
    const { error, runs } = await waiting();
    for (const each of [error, await failure(runs.resume(error.workflowRunId))]) {
      expect(summarizeFailure(each).effectsMade).toBe(false);
      expect([each.outlook, each.challenge]).toEqual([undefined, expect.any(String)]);
    }
  });

  test('says that it continues if the expiry can lead to a write, as it then does', async () => {
    const refund = { security: EXPIRING, approvalTimeoutMs: 20 };
    const shop = await waiting({ refund, lookup: WRITES, recovery: { intervalMs: 5 } });
    shop.model.calls('lookup', {}).says('Done');
    expect(summarizeFailure(shop.error)).toMatchObject({ effectsMade: true, outlook: 'continues' });
    await reaches(shop.runs, shop.error.workflowRunId, 'completed');
    expect([shop.lookups.length, shop.refunds]).toEqual([1, []]);
  });

  test('does not count a write that is hidden from its requester', async () => {
    const shop = await desk({ refund: { security: EXPIRING }, lookup: WRITES });
    shop.model.calls('refund', ORDER);
    const error = await failure(shop.ask({}, { ...ann, permissions: ['payment.refund'] }));
    expect(summarizeFailure(error).effectsMade).toBe(false);
  });

  test('says that it continues once another call of its batch is approved', async () => {
    const shop = await desk({ refund: { security: EXPIRING } });
    const calls = ['a', 'b'].map((orderId) => ({ name: 'refund', input: { ...ORDER, orderId } }));
    shop.model.otherwise(() => ({ calls }));
    const { approvals, workflowRunId, outlook } = await failure(shop.ask());
    await shop.approvals.approve(approvals[0].approvalId, { approver: bob });
    const later = await failure(shop.runs.resume(workflowRunId));
    expect([outlook, later.outlook]).toEqual([undefined, 'continues']);
  });
});
