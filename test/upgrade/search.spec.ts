import { afterEach, beforeEach, expect, test } from '@jest/globals';
import * as standalone from 'toolgate/standalone';
import * as testing from 'toolgate/testing';
import { toolsCalledIn, type Store } from '#core';
import { ids, step } from '../store/records.js';
import { onBothFixtures } from './fixtures.js';
import { connectOldReplica } from './old-replica.js';
import { bob, openShop } from './shop.mjs';

const backfill = (store: Store, keepGoing = () => true) =>
  store.listEarlierRuns(toolsCalledIn, keepGoing);

onBothFixtures((fixture) => {
  const { runs: old } = fixture.facts;
  const closers: (() => unknown)[] = [];
  beforeEach(() => fixture.restore());
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  test("0.1's runs are found by tool, before they are indexed and after", async () => {
    const store = fixture.store();
    const logger = { warn() {}, error() {} };
    const { toolgate } = await openShop({ standalone, testing }, store, { logger });
    closers.push(() => toolgate.close());
    const refunds = async (more = {}) =>
      (
        await toolgate.runs.list({ tenantId: 't1', toolName: 'refund', limit: 2, ...more })
      ).items.map(({ workflowRunId }) => workflowRunId);
    const candidates = () => store.listRuns({ tenantId: 't1', tools: ['refund'], limit: 50 });
    const expected = [old.approved.workflowRunId, old.waitingDto.workflowRunId];

    expect([await refunds(), (await candidates()).length]).toEqual([expected, 12]);
    await backfill(store);
    // Two were running when 0.1 was stopped, and the store cannot tell what those will call.
    expect([await refunds(), (await candidates()).length]).toEqual([expected, 4]);

    await toolgate.approvals.approve(old.waitingDto.approvalId, { approver: bob });
    await toolgate.runs.resume(old.waitingDto.workflowRunId);
    expect(await refunds({ status: 'completed', principalId: 'ann' })).toEqual([expected[1]]);
    expect(await refunds({ status: 'suspended' })).toEqual([]);
  });

  test("0.1's runs tell their stories, and reading one leaves it to 0.1", async () => {
    const store = fixture.store();
    const logger = { warn() {}, error() {} };
    const { toolgate } = await openShop({ standalone, testing }, store, { logger });
    closers.push(() => toolgate.close());
    const { workflowRunId, shown } = old.approved;
    const before = await store.findRun(workflowRunId);
    const story = await toolgate.runs.story(workflowRunId, { revealTo: bob });
    expect(story.calls[0].input ?? story.calls[0].arguments).toEqual(shown);
    expect(story.gone).toMatch(/^Toolgate 0.1 began this run/);
    expect(story.timeline).toContainEqual(
      expect.objectContaining({ title: 'Approved', actorId: 'bob' }),
    );
    expect(await store.findRun(workflowRunId)).toEqual(before);
    const paid = await toolgate.runs.story(old.limit.workflowRunId, { revealTo: bob });
    expect(paid.calls).toMatchObject([{ outcome: 'done', result: { receipt: 'credit of 60' } }]);
  });

  test('what a replica of 0.1 stores after the migration is indexed too', async () => {
    const replica = await connectOldReplica(fixture);
    const store = fixture.store();
    closers.push(replica.close, () => store.close());
    await store.open();
    const idOf = (n: number) => `01950000-0000-7000-8000-${100_000_000_000 + n}`;
    const row = (n: number, version: number, status: string) =>
      step(idOf(n), version, { operation: 'late', status }).run;
    await replica.sql('begin');
    for (let n = 0; n < 150; n++) await replica.send('insertRun', row(n, 1, 'suspended'));
    await replica.sql('commit');
    const late = async (status: 'suspended' | 'completed') =>
      ids(await store.listRuns({ tenantId: null, operations: ['late'], status, limit: 200 }));

    // It is stopped after one batch, and loses nothing.
    let batches = 0;
    expect(await backfill(store, () => batches++ < 1)).toBe(true);
    expect(await late('suspended')).toHaveLength(150);
    expect(await backfill(store)).toBe(true);
    expect(await late('suspended')).toHaveLength(150);

    await replica.send('updateRun', row(149, 2, 'completed'));
    expect(await backfill(store)).toBe(true);
    expect([await late('completed'), (await late('suspended')).length]).toEqual([[idOf(149)], 149]);

    await replica.sql('update toolgate_backfill set found_at = found_at - 25 * 3600000');
    expect(await backfill(store)).toBe(false);
    expect(await late('completed')).toEqual([idOf(149)]);
  });
});
