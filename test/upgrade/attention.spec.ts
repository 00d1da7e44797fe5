import { afterEach, beforeEach, expect, test } from '@jest/globals';
import * as standalone from 'toolgate/standalone';
import * as testing from 'toolgate/testing';
import { onBothFixtures } from './fixtures.js';
import { bob, openShop } from './shop.mjs';

onBothFixtures((fixture) => {
  const { runs: old } = fixture.facts;
  const closers: (() => unknown)[] = [];
  beforeEach(() => fixture.restore());
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  test("0.1's runs are listed, those that it could not flag included", async () => {
    const store = fixture.store();
    const commit = store.commit.bind(store);
    const logger = { warn() {}, error() {} };
    const { toolgate } = await openShop({ standalone, testing }, store, { logger });
    closers.push(() => toolgate.close());
    // A run that had written is cancelled as 0.1 would do it, with no flag.
    store.commit = (change) => commit({ ...change, setFlags: undefined });
    await toolgate.runs.cancel(old.inReply.workflowRunId);
    await toolgate.runs.cancel(old.inWrite.workflowRunId);
    store.commit = commit;

    // 0.1 documents this list, so it must not wait for flags.
    const { items } = await toolgate.runs.list({ tenantId: 't1', unsettled: true });
    expect(items.map(({ workflowRunId }) => workflowRunId)).toContain(old.inWrite.workflowRunId);

    const listed = async (kind) =>
      (await toolgate.attention.list({ tenantId: 't1', kind })).items.map(
        ({ run }) => run.workflowRunId,
      );
    expect(await listed('unknown-outcome')).toEqual([
      old.inWrite.workflowRunId,
      old.unknown.workflowRunId,
    ]);
    expect(await listed('stopped')).toEqual([old.inReply.workflowRunId]);
    const seen = { kind: 'stopped', by: bob, reason: 'Seen' };
    await toolgate.attention.acknowledge(old.inReply.workflowRunId, seen);
    expect(await listed('stopped')).toEqual([]);
  });
});
