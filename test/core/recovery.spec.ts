import { expect, test } from '@jest/globals';
import { allowAll, AUTO, bob, desk, failure, ORDER, reaches, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const recovery = { intervalMs: 5, maxAttempts: 3 };
/** Long enough for several sweeps of recovery, had it meant to do anything. */
const someSweeps = () => new Promise((resolve) => setTimeout(resolve, 100));

async function approved(shop) {
  shop.model.calls('refund', ORDER);
  const { approvalId, workflowRunId } = await failure(shop.ask());
  await shop.approvals.approve(approvalId, { approver: bob });
  return workflowRunId;
}

test('a decided run is continued, but only by a process that has its operation', async () => {
  const file = sharedFile();
  const runId = await approved(await file.desk());
  const stranger = await file.desk({ recovery, operation: { name: 'other' } });
  const worker = await file.desk({ recovery });
  worker.model.says('ok');
  await reaches(worker.runs, runId, 'completed');
  expect([worker.refunds, stranger.refunds, stranger.model.requests]).toEqual([[ORDER], [], []]);
});

test('an expired approval is closed, and the run goes on', async () => {
  const refund = { security: { ...AUTO, approval: 'HUMAN_REQUIRED_WITH_TIMEOUT' } };
  const { model, ask, runs, refunds, events } = await desk({
    recovery,
    refund,
    approvalTimeoutMs: 20,
  });
  model.calls('refund', ORDER).says('ok');
  await reaches(runs, (await failure(ask())).workflowRunId, 'completed');
  expect([events[1].approval.status, refunds]).toEqual(['expired', []]);
});

test('attempts are bounded, and the run can then still be resumed', async () => {
  const shop = await desk({ recovery });
  const runId = await approved(shop);
  shop.model.fails('bad-request').fails('bad-request').fails('bad-request').fails('bad-request');
  await reaches(shop.runs, runId, 'interrupted');
  await someSweeps();
  expect(shop.events.at(-1)).toMatchObject({ type: 'run.failed', status: 'interrupted' });
  shop.model.assertDone();
  shop.model.says('ok');
  expect([await shop.runs.resume(runId), shop.refunds.length]).toEqual(['ok', 1]);
});

test('recovery asks policy like any resume', async () => {
  const shop = await desk({ recovery, policy: allowAll({ allowWorkflowResume: false }) });
  const runId = await approved(shop);
  await reaches(shop.runs, runId, 'interrupted');
  expect([(await shop.runs.get(runId)).failure.reason, shop.refunds]).toEqual([
    'resume-not-allowed',
    [],
  ]);
  expect(shop.logs[0]).toContain('could never be resumed');
});

test('reconcile is asked again until it knows', async () => {
  let asked = 0;
  const { model, ask, runs, refunds } = await desk({
    recovery,
    settleGraceMs: 0,
    refund: {
      security: AUTO,
      timeoutMs: 50,
      execute: () => Promise.reject(new Error()),
      reconcile: () => (++asked < 3 ? undefined : { happened: true }),
    },
  });
  model.calls('refund', ORDER).says('ok');
  await reaches(runs, (await failure(ask())).workflowRunId, 'completed');
  expect([asked, refunds.length]).toEqual([3, 1]);
});

test.each([
  ['ends', () => 'paid'],
  ['is settled by reconcile', () => Promise.reject(new Error())],
])('a run whose caller has left is finished after its write %s', async (_, end) => {
  const controller = new AbortController();
  const { model, ask, runs } = await desk({
    recovery,
    refund: {
      security: AUTO,
      execute: () => (controller.abort(), end()),
      reconcile: () => ({ happened: true }),
    },
  });
  model.calls('refund', ORDER).says('ok');
  const { workflowRunId } = await failure(ask({ signal: controller.signal }));
  await reaches(runs, workflowRunId, 'completed');
  expect(await runs.get(workflowRunId)).toMatchObject({
    result: 'ok',
    effects: [{ status: 'done' }],
  });
});

test('a lease is renewed while work runs, so nobody takes a slow run over', async () => {
  const file = sharedFile();
  const execute = () => new Promise((resolve) => setTimeout(resolve, 900, 'paid'));
  const options = { recovery, leaseMs: 400, refund: { security: AUTO, execute } };
  const [slow] = [await file.desk(options), await file.desk(options)];
  slow.model.calls('refund', ORDER).says('ok');
  await slow.ask();
  expect(
    (await slow.evidenceOf(slow.events[0].workflowRunId)).map((record) => record.event),
  ).not.toContain('recovered');
});

test('a run that was resumed when its process shut down is handed on', async () => {
  const file = sharedFile();
  const leaving = await file.desk();
  const runId = await approved(leaving);
  leaving.model.replies(() => new Promise(() => {}));
  const resumed = failure(leaving.runs.resume(runId));
  await until(() => leaving.model.requests.length === 2);
  await leaving.toolgate.close();
  expect(await resumed).toMatchObject({ reason: 'shutdown' });
  expect(await failure(leaving.ask())).toMatchObject({ reason: 'shutdown' });

  const next = await file.desk({ recovery });
  next.model.says('ok');
  await reaches(next.runs, runId, 'completed');
  expect([leaving.refunds.length, next.refunds.length]).toEqual([1, 0]);
});
