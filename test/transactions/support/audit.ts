import { expect } from '@jest/globals';
import { until } from '../../crash/support/cluster.js';
import { LIBRARIES } from './fleet.js';
import { planOf } from './plans.js';

/** Two hundred kills leave a backlog of runs and events. */
const PATIENCE_MS = 180_000;

/**
 * Waits for every run to complete, and then expects one row for each call, the model to have been
 * told of that row, and every event to arrive. Gives the runs.
 */
export async function finishAndAudit(fleet, replica) {
  await Promise.all(LIBRARIES.map((library) => finish(fleet.databases[library], library, replica)));
  const all = [];
  for (const library of LIBRARIES) {
    const runs = [];
    for (const { workflowRunId } of await replica.call('list', library))
      runs.push(await replica.call('timeline', library, workflowRunId));
    const rows = await fleet.databases[library].outside('select id, ref from payments');
    expect(faultsOfRows(runs, rows)).toEqual([]);
    all.push(...runs);
  }
  let faults;
  await until(
    () => (faults = faultsOfEvents(all, fleet.ledger.read('event'))).length === 0,
    () => `the events: ${faults.slice(0, 10).join('; ')}`,
    PATIENCE_MS,
  );
  return all;
}

/** Does only what an approver or a requester would. Nothing is ever settled by an operator. */
async function finish(database, library, replica) {
  let open;
  await until(
    async () => {
      open = (await replica.call('list', library)).filter(({ status }) => status !== 'completed');
      for (const { workflowRunId, status } of open) {
        expect(['running', 'ready', 'suspended', 'interrupted']).toContain(status);
        if (status === 'running' || status === 'ready') continue;
        const run = await replica.call('timeline', library, workflowRunId);
        for (const approval of run.approvals.filter((each) => each.status === 'pending'))
          await replica.call('approve', library, approval.approvalId);
        if (run.status !== 'interrupted') continue;
        // Only a run that has begun no write waits for its requester to ask again.
        expect(run).toMatchObject({ failure: { effectsMade: false }, effects: [] });
        const rows = `select from payments where starts_with(ref, '${run.principalId}/')`;
        expect(await database.outside(rows)).toEqual([]);
        const { error } = await replica.attempt('resume', library, workflowRunId);
        expect([undefined, 'ApprovalSuspendedException']).toContain(error?.name);
      }
      return open.length === 0;
    },
    () => open.map(({ principalId, status }) => `${principalId} (${status})`).join(', '),
    PATIENCE_MS,
  );
}

function faultsOfRows(runs, rows) {
  const faults = [];
  const asked = new Set();
  for (const { principalId, result } of runs) {
    const told = JSON.parse(result);
    for (const [index, { name, input }] of planOf(principalId).flat().entries()) {
      asked.add(input.ref);
      const ids = rows.filter(({ ref }) => ref === input.ref).map(({ id }) => id);
      if (ids.length !== (name === 'declined' ? 0 : 1))
        faults.push(`${input.ref} has ${ids.length} rows`);
      else if (told[index] !== (ids[0] ?? null))
        faults.push(`${input.ref} is row ${ids[0]}, but the model was told ${told[index]}`);
    }
  }
  return [
    ...faults,
    ...rows.filter(({ ref }) => !asked.has(ref)).map(({ ref }) => `${ref} has no run`),
  ];
}

/** An event may come again, under the same id. Taken once each, a run's must be these, in order. */
function faultsOfEvents(runs, events) {
  const heard = new Map(runs.map(({ principalId }) => [principalId, new Map()]));
  for (const { who, eventId, event } of events) heard.get(who).set(eventId, event);
  return runs.flatMap(({ principalId, approvals, evidence }) => {
    const interruptions = evidence.filter(({ event }) => event === 'interrupted');
    const expected = [
      ...interruptions.map(() => 'run.failed'),
      ...(approvals.length > 0 ? ['approval.requested', 'approval.decided'] : []),
      'run.completed',
    ].join();
    const got = [...heard.get(principalId).values()].join();
    return got === expected ? [] : `${principalId} had [${got}], not [${expected}]`;
  });
}
