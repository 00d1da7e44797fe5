import { createHash } from 'node:crypto';
import { expect } from '@jest/globals';
import { until } from './cluster.js';
import { LIMIT, MINUTE } from './plans.js';

/** Compares every run with the ledger, expects no broken promise, and gives the runs. */
export async function audit({ ledger }, replica) {
  const headers = await replica.call('list');
  const runs = await Promise.all(headers.map((run) => replica.call('timeline', run.workflowRunId)));
  const writes = ledger.read();
  const approvals = new Map(
    runs.flatMap((run) => run.approvals.map((one) => [one.approvalId, one])),
  );
  const requesters = new Set(runs.map(({ principalId }) => principalId));

  expect([
    ...repeats(writes),
    ...overdrafts(writes),
    ...writes.filter(({ who }) => !requesters.has(who)).map(({ ref }) => `${ref} has no run`),
    ...ledger
      .read('approval')
      .filter(({ approvalId }) => approvals.get(approvalId)?.status !== 'approved')
      .map(({ approvalId }) => `approval ${approvalId} was lost`),
    ...runs.flatMap((run) => {
      const own = writes.filter(({ key }) => key.startsWith(run.workflowRunId));
      return [...faultsOf(run, own)].map((fault) => `${run.principalId}: ${fault}`);
    }),
  ]).toEqual([]);
  return runs;
}

/** An effect asked for under two keys happened twice, whatever the tool. */
function* repeats(writes) {
  const keys = new Map();
  for (const { ref, key } of writes) {
    if ((keys.get(ref) ?? key) !== key) yield `${ref} was made under two keys`;
    keys.set(ref, key);
  }
}

function* overdrafts(writes) {
  const spent = new Map();
  for (const { account, amount } of writes.filter((write) => write.account)) {
    spent.set(account, (spent.get(account) ?? 0) + amount);
    if (spent.get(account) > LIMIT) yield `account ${account} is over its limit`;
  }
}

function* faultsOf({ workflowRunId, evidence, effects, approvals, status }, writes) {
  const keyOf = (record) => `${workflowRunId}-${record.call}`;
  const recorded = (event, key) =>
    evidence.filter((one) => one.event === event && keyOf(one) === key);

  for (const { ref, key, attempt } of writes) {
    const intent = recorded('intent', key).find((record) => record.attempt === attempt);
    if (!intent) yield `${ref} has no evidence`;
    const copies = writes.filter((write) => write.key === key).length;
    if (copies > 1 && intent?.toolName !== 'credit') yield `${ref} ran ${copies} times`;
    if (!effects.some(({ idempotencyKey }) => idempotencyKey === key))
      yield `${ref} is not reported`;
    if (intent?.toolName === 'pay' && !(recorded('approved', key)[0]?.sequence < intent.sequence))
      yield `${ref} ran without approval`;
  }
  for (const { idempotencyKey, status: known } of effects) {
    if (known === 'done' && !writes.some(({ key }) => key === idempotencyKey))
      yield `${idempotencyKey} is reported, but never happened`;
  }

  if (new Set(approvals.map(({ input }) => input.ref)).size < approvals.length)
    yield 'an approval was asked for twice';
  for (const approved of evidence.filter(({ event }) => event === 'approved')) {
    // Only an earlier write that did not happen is a reason to skip it.
    const isSkipped =
      recorded('skipped', keyOf(approved)).length > 0 &&
      evidence.some(
        (one) =>
          one.call < approved.call &&
          (one.event === 'rejected' ||
            one.event === 'expired' ||
            one.reasonCode === 'did-not-happen'),
      );
    if (status === 'completed' && !isSkipped && recorded('intent', keyOf(approved)).length === 0)
      yield `approved call ${approved.call} was never tried`;
  }

  let head = '';
  for (const { hash, ...record } of evidence) {
    head = createHash('sha256')
      .update(head + JSON.stringify(record))
      .digest('base64url');
    if (head !== hash) return yield `its evidence chain breaks at ${record.sequence}`;
  }
}

/**
 * Waits until recovery alone has left every run completed, parked for a person or, if it never
 * began a write, interrupted. It approves what nobody had yet, and never resumes.
 */
export async function awaitRecovery(replica) {
  let waiting;
  await until(
    async () => {
      waiting = [];
      for (const { workflowRunId, status } of await replica.call('list')) {
        if (status === 'completed') continue;
        const run = await replica.call('timeline', workflowRunId);
        if (run.status === 'interrupted') {
          expect(run).toMatchObject({
            failure: { reason: 'orphaned' },
            effects: [],
            approvals: [],
          });
          continue;
        }
        expect(['running', 'ready', 'suspended', 'unknown', 'completed']).toContain(run.status);
        for (const approval of run.approvals.filter((each) => each.status === 'pending'))
          await replica.call('approve', approval.approvalId);
        if (run.status !== 'unknown' || run.unknownOutcome.toolName === 'ship') waiting.push(run);
      }
      return waiting.length === 0;
    },
    () => waiting.map(({ principalId, status }) => `${principalId} (${status})`).join(', '),
  );
}

/**
 * Settles each parked write as the ledger has it, resumes each interrupted run, and expects
 * recovery to complete them all.
 */
export async function settleAndFinish(cluster, replica, runs) {
  cluster.skip(2 * MINUTE);
  const writes = cluster.ledger.read();
  for (const { workflowRunId, unknownOutcome } of runs.filter((run) => run.unknownOutcome)) {
    const { idempotencyKey } = unknownOutcome;
    const made = writes.find(({ key }) => key === idempotencyKey);
    const settlement = { idempotencyKey, happened: made !== undefined, result: made?.receipt };
    await replica.call('settle', workflowRunId, settlement);
  }
  for (const { workflowRunId } of runs.filter(({ status }) => status === 'interrupted'))
    await replica.attempt('resume', workflowRunId);
  await awaitRecovery(replica);
  const finished = await audit(cluster, replica);
  expect(finished.filter(({ status }) => status !== 'completed')).toEqual([]);
  // Whichever processes died or took over, each run and each reply is counted once.
  expect((await replica.call('usage')).total).toMatchObject({
    runs: finished.length,
    requests: finished.flatMap(({ turns }) => turns).length,
  });
  return finished;
}
