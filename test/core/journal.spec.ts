import { describe, expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate/standalone';
import { z } from 'zod';
import { journalPlace } from '../../libs/core/src/journal/run-journal.js';
import { decideCall } from '../../libs/core/src/policy/decide-call.js';
import { givenFor } from '../../libs/core/src/state/approval-state.js';
import { JOURNAL_FORMAT } from '../../libs/core/src/state/entries.js';
import { RunState } from '../../libs/core/src/state/run-state.js';
import { bank, barrier, credit, debit, GATED, playing } from '../support/bank.js';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { interceptedStore, sharedFile } from '../support/temp-store.js';

/** Each record of a run's journal, opened. Only a holder of the secret can read or forge these. */
async function recordsOf({ runtime }, runId) {
  const { store, keyring } = await runtime.start();
  return (await store.loadRun(runId)).journal.map(({ version, evidence, sealed }) => {
    const place = journalPlace(runId, version, evidence);
    const entries = JSON.parse(keyring.open(sealed, place, 'It'));
    return { version, sealed, place, entries, keyring };
  });
}

/** An approved refund, whose last record is then replaced by what `forge` makes of it. */
async function approvedThen(forge) {
  const file = sharedFile();
  const { model, ask, approvals, toolgate } = await file.desk();
  model.calls('refund', ORDER);
  const { approvalId, workflowRunId: runId } = await failure(ask());
  await approvals.approve(approvalId, { approver: bob });
  const last = (await recordsOf(toolgate, runId)).at(-1);
  file.sql('update toolgate_journal set sealed = ? where version = ?', forge(last), last.version);
  return { file, runId, approvalId };
}

describe('a run that a later release has written to', () => {
  test.each([
    ['an unknown kind of entry', [{ type: 'of-a-later-release', call: 0 }], JOURNAL_FORMAT],
    ['a later format', [], JOURNAL_FORMAT + 1],
  ])('is left alone if it has %s', async (_, more, format) => {
    const { file, runId, approvalId } = await approvedThen(({ keyring, entries, place }) =>
      keyring.seal(JSON.stringify([...entries, ...more]), place, format),
    );
    const before = file.sql('select * from toolgate_runs');
    const { runs, approvals, refunds, logs } = await file.desk({ recovery: { intervalMs: 5 } });
    for (const act of [
      () => runs.resume(runId),
      () => runs.cancel(runId),
      () => approvals.withdraw(approvalId, { by: ann }),
    ]) {
      expect((await failure(act())).reason).toBe('newer-format');
    }
    await until(() => logs.some((line) => line.includes(`${runId} waits`)));
    expect(await runs.get(runId)).toMatchObject({
      status: 'ready',
      heldUp: { reason: 'newer-format' },
    });
    expect([refunds, file.sql('select * from toolgate_runs')]).toEqual([[], before]);
  });

  test('a record of this release does not open as one of 0.1', async () => {
    // 0.1 knows one format, and binds a record to its bare place. Relabelled, so does this release.
    const { file, runId } = await approvedThen(({ sealed }) => {
      expect(sealed[0]).toBe(2);
      return Buffer.from([1, ...sealed.subarray(1)]);
    });
    const { runs, refunds } = await file.desk();
    expect([(await failure(runs.resume(runId))).name, refunds]).toEqual(['IntegrityException', []]);
  });
});

test.each([
  ['lands', (proceed) => proceed()],
  ['fails', () => Promise.reject(new Error('Down'))],
])('entries that are appended while a commit is under way are kept if it %s', async (_, end) => {
  const first = barrier();
  const store = interceptedStore((_commit, proceed) =>
    first.waiting ? proceed() : first.wait().then(() => end(proceed)),
  );
  const { journals } = await (await desk({ store })).toolgate.runtime.start();
  const keys = { requestKey: null, conversationKey: null };
  const journal = journals.create('resolve', { type: 'started', attributes: {} }, keys);
  const say = (text) => {
    journal.append({ type: 'said', text });
    journal.note({ family: 'run', event: text });
  };
  say('before');
  const committing = journal.commit().catch(() => undefined);
  say('during');
  const next = journal.commit();
  first.open();
  await Promise.all([committing, next]);

  const { state, record } = await journals.load(journal.id);
  expect(state.messages.map(({ text }) => text)).toEqual(['before', 'during']);
  expect(record.evidenceCount).toBe(2);
});

describe('a call that is decided again after its approval', () => {
  test.each([
    ['seconds', (now) => z.number().default(() => Math.floor(now() / 1000))],
    ['a day', (now) => z.string().default(() => new Date(now()).toISOString().slice(0, 10))],
    [
      'a transform',
      (now) =>
        z
          .string()
          .optional()
          .transform(() => new Date(now()).toISOString()),
    ],
  ])('keeps what %s made of the clock, and is approved once', async (_, field) => {
    let now = Date.now();
    const inputType = z.object({ orderId: z.string(), at: field(() => now) });
    const { model, ask, approvals, runs, refunds } = await desk({ refund: { inputType } });
    model.calls('refund', { orderId: 'o1' }).says('ok');
    const { approvalId, workflowRunId } = await failure(ask());
    const { input } = await approvals.approve(approvalId, { approver: bob });
    now += 86_400_000;
    expect([await runs.resume(workflowRunId), refunds]).toEqual(['ok', [input]]);
  });

  /** Approves whatever is asked, calling `meanwhile` each time. Gives how the run ends. */
  async function keepApproving({ model, ask, approvals, runs }, meanwhile) {
    model.calls('refund', ORDER).says('ok');
    let [end, asked] = [await failure(ask()), 0];
    for (; end.approvalId && asked < 10; asked++) {
      await approvals.approve(end.approvalId, { approver: boss });
      meanwhile();
      end = await runs.resume(end.workflowRunId).catch((error) => error);
    }
    return [end.reasonCode ?? end, asked];
  }
  const boss = { ...bob, permissions: ['p0', 'p1', 'p2', 'p3', ...bob.permissions] };

  test('is denied once its input has changed three times', async () => {
    let rate = 1;
    const amount = z.number().transform((euros) => euros * rate);
    const shop = await desk({ refund: { inputType: z.object({ orderId: z.string(), amount }) } });
    expect(await keepApproving(shop, () => rate++)).toEqual(['input-not-repeatable', 3]);
  });

  test('is not taken for changed because a rule uses the same words', async () => {
    let level = 0;
    const reason = 'The input or the tool has changed since this call was last approved.';
    const decide = () => PolicyDecision.RequireApproval({ permission: `p${level}`, reason });
    const shop = await desk({ rules: [{ tool: 'refund', decide }] });
    expect(await keepApproving(shop, () => (level = Math.min(level + 1, 3)))).toEqual(['ok', 4]);
  });
});

test('the facts of each journalled decision give that decision again', async () => {
  const limit = { name: 'daily', per: 'principal', max: 1, windowMs: 60_000, beyond: 'approve' };
  const { model, ask, approvals, runs, toolgate } = await bank({
    debit: { security: AUTO, limits: [limit] },
    credit: {
      security: GATED,
      effectKey: ({ account }) => account,
      inputType: z.object({ account: z.string(), cents: z.number(), note: z.string().default('') }),
    },
    rules: [
      { decide: ({ input }) => (input.account === 'x' ? PolicyDecision.Deny('No') : undefined) },
    ],
    operation: { onDenied: 'continue' },
  });
  const conflicting = { name: 'credit', input: { account: 'b', cents: 11 } };
  model.otherwise(playing([debit(), credit()], [conflicting], [debit('x')]));
  for (let run = 0; run < 2; run++) {
    for (let end = await failure(ask()); end !== 'ok';) {
      for (const { approvalId, kind } of end.approvals) {
        if (kind === 'approval') await approvals.approve(approvalId, { approver: bob });
        else await approvals.confirm(approvalId, { by: ann });
      }
      end = await runs.resume(end.workflowRunId).catch((error) => error);
    }
  }

  const kinds = new Set();
  for (const { workflowRunId } of (await runs.list({ tenantId: 't1' })).items) {
    const [start, ...rest] = (await recordsOf(toolgate, workflowRunId)).flatMap((r) => r.entries);
    const state = new RunState(workflowRunId, start);
    for (const entry of rest) {
      if (entry.type === 'decided') {
        const call = state.call(entry.call);
        const pinned = { input: JSON.parse(call.arguments), ...entry.facts.pinned };
        const again = decideCall({ ...entry.facts, pinned }, givenFor(call.approvals));
        expect(again.type).toBe(entry.decision);
        kinds.add(entry.decision);
      }
      state.apply(entry);
    }
  }
  expect(kinds).toEqual(new Set(['ask', 'confirm', 'deny', 'refuse', 'run', 'run-approved']));
});
