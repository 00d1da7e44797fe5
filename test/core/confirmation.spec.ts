import { describe, expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate/standalone';
import { bank, credit, debit, GATED, playing } from '../support/bank.js';
import { ann, AUTO, bob, failure } from '../support/desk.js';

const CONFIRM = { ...AUTO, approval: 'CONFIRM' };
const asksRequester = [
  { tool: 'debit', decide: () => PolicyDecision.RequireConfirmation({ reason: 'Large' }) },
];

async function waiting(options, batches = [[debit()]], askOptions = {}) {
  const made = await bank(options);
  made.model.otherwise(playing(...batches));
  const error = await failure(made.ask(askOptions));
  const inboxOf = async (viewer) => (await made.approvals.list({ viewer })).items;
  return { ...made, error, inboxOf, id: error.approvalId, runId: error.workflowRunId };
}

describe('confirmation', () => {
  test.each([
    ['the tool', { debit: { security: CONFIRM } }, []],
    ['a rule', { rules: asksRequester }, ['Large']],
  ])('that %s asks for is in the requester’s list alone', async (_, options, reasons) => {
    const { approvals, runs, id, runId, ledger, inboxOf } = await waiting(options);
    expect(await inboxOf(ann)).toMatchObject([{ approvalId: id, kind: 'confirmation', reasons }]);
    for (const viewer of [bob, { ...ann, id: 'dee' }, { ...ann, tenantId: 't2' }])
      expect(await inboxOf(viewer)).toEqual([]);
    expect(ledger).toEqual([]);

    for (let click = 0; click < 2; click++)
      expect((await approvals.confirm(id, { by: ann })).status).toBe('confirmed');
    expect([await runs.resume(runId), ledger, await inboxOf(ann)]).toEqual(['ok', ['debit a'], []]);
  });

  test('can be given by nobody else, and in no other way', async () => {
    const { approvals, runs, id, runId } = await waiting({ debit: { security: CONFIRM } });
    const reasons = [];
    for (const attempt of [
      () => approvals.confirm(id, { by: bob }),
      () => approvals.withdraw(id, { by: bob }),
      () => approvals.approve(id, { approver: bob }),
      () => approvals.approve(id, { approver: ann }),
      () => approvals.confirm(id, { by: { ...ann, tenantId: 't2' } }),
    ]) {
      reasons.push((await failure(attempt())).reason);
    }
    expect(reasons).toEqual([...Array(3).fill('not-requester'), 'own-request', 'not-found']);
    expect((await runs.get(runId)).status).toBe('suspended');
  });

  test('comes before an approval, never stands in for it, and differs in the evidence', async () => {
    const { approvals, runs, id, runId, ledger, inboxOf, evidenceOf } = await waiting({
      debit: { security: GATED },
      rules: asksRequester,
    });
    expect(await inboxOf(bob)).toEqual([]);
    await approvals.confirm(id, { by: ann });
    const { approvalId, approvals: next } = await failure(runs.resume(runId));
    expect([next, ledger]).toMatchObject([[{ kind: 'approval' }], []]);
    expect((await failure(approvals.confirm(approvalId, { by: ann }))).reason).toBe(
      'needs-approval',
    );

    await approvals.approve(approvalId, { approver: bob });
    expect([await runs.resume(runId), ledger]).toEqual(['ok', ['debit a']]);
    const records = (await evidenceOf(runId)).filter(({ family }) => family === 'approval');
    expect(records.map(({ event, actorId }) => [event, actorId])).toEqual([
      ['confirmation-requested', undefined],
      ['confirmed', 'ann'],
      ['requested', undefined],
      ['refused', 'ann'],
      ['approved', 'bob'],
    ]);
  });

  test('is denied where there is no requester', async () => {
    const { model, resolve, ledger } = await bank({
      debit: { security: CONFIRM },
      requirePrincipal: false,
    });
    model.calls([debit()]);
    expect((await failure(resolve('Pay'))).reasonCode).toBe('confirmation-not-possible');
    expect(ledger).toEqual([]);
  });

  test('is dropped when the requester sends a new message instead', async () => {
    const chat = { conversationId: 'c' };
    const { ask, model, runs, runId, inboxOf } = await waiting(
      { debit: { security: CONFIRM } },
      undefined,
      chat,
    );
    model.says('Fine');
    expect(await ask(chat, ann, 'Never mind')).toBe('Fine');
    expect([(await runs.get(runId)).status, await inboxOf(ann)]).toEqual(['cancelled', []]);
  });
});

describe('withdrawal', () => {
  test.each([
    ['confirmation', CONFIRM],
    ['approval', GATED],
  ])('of a call that waits for %s stops it, also if the model insists', async (_, security) => {
    const { approvals, runs, id, runId, ledger, told, inboxOf } = await waiting(
      { debit: { security } },
      [[debit(), credit()], [debit()]],
    );
    for (let click = 0; click < 2; click++)
      expect((await approvals.withdraw(id, { by: ann })).status).toBe('withdrawn');
    expect([await inboxOf(ann), await inboxOf(bob)]).toEqual([[], []]);
    expect([await runs.resume(runId), ledger, told()]).toEqual([
      'ok',
      [],
      [expect.stringContaining('withdrew')],
    ]);
  });

  test('and approval exclude each other', async () => {
    const { approvals, runs, id, runId, ledger } = await waiting({ debit: { security: GATED } });
    const ends = await Promise.allSettled([
      approvals.withdraw(id, { by: ann }),
      approvals.approve(id, { approver: bob }),
    ]);
    expect(ends.flatMap(({ reason }) => reason?.reason ?? [])).toEqual(['already-decided']);
    await runs.resume(runId);
    expect(ledger).toEqual(ends[1].status === 'fulfilled' ? ['debit a'] : []);
  });
});
