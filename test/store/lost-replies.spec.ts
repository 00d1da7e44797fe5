import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import pg from 'pg';
import { postgresStore } from 'toolgate/postgres';
import { StoreException, type Store } from '#core';
import { startCommitProxy, type CommitFault, type CommitProxy } from '../support/commit-proxy.js';
import { describeWith } from '../support/describe-with.js';
import { until } from '../support/desk.js';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';
import { approval, effect, share, step, taking } from './records.js';

const stale = { reason: 'stale' };

describeWith('postgres')('a commit that is sent again', () => {
  let server: TestPostgres;
  let proxy: CommitProxy;
  let store: Store;
  let runs = 0;
  beforeAll(async () => {
    server = await startPostgres({ fsync: 'off' });
    proxy = await startCommitProxy(server.url);
    store = postgresStore({ connectionString: proxy.url });
    await store.open();
  });
  afterAll(async () => {
    await store.close();
    await proxy.close();
    await server.stop();
  });

  const waitingForLocks = (count: number) =>
    until(async () => {
      const waiting = await queryPostgres(server.url, 'select from pg_locks where not granted');
      return waiting.length === count;
    });

  describe.each([
    { version: 1, limited: false },
    { version: 2, limited: false },
    { version: 1, limited: true },
    { version: 2, limited: true },
  ])('at version $version, limited: $limited', ({ version, limited }) => {
    /** Sends a commit that takes one of everything, and loses its connection. */
    async function lose(fault: CommitFault) {
      const id = `run ${++runs}`;
      const keys = { requestKey: id, conversationKey: id };
      if (version === 2) await store.commit(step(id, 1, keys));
      const commit = step(id, version, keys, {
        reserveEffect: effect(id),
        addWrites: [{ key: id, position: 0, holder: id }],
        openApprovals: [approval(id)],
        ...taking(id, share(id, 5, limited ? 5 : null)),
      });
      proxy.fault = () => fault;
      await expect(store.commit(commit)).rejects.toThrow(StoreException);
      proxy.fault = () => undefined;
      const expectLandedOnce = async () => {
        expect((await store.loadRun(id))!.journal).toHaveLength(version);
        expect(await store.sumShares(id, 0, '')).toBe(5);
      };
      return { commit, expectLandedOnce };
    }

    test('is stale if only the reply was lost', async () => {
      const { commit, expectLandedOnce } = await lose('drop-reply');
      await expectLandedOnce();
      expect(await store.commit(commit)).toEqual(stale);
      await expectLandedOnce();
    });

    test('is stale if the first is still at work on the server', async () => {
      const { commit, expectLandedOnce } = await lose('hold');
      // A transaction waits for its COMMIT. One statement has to be stopped half way.
      const rival = new pg.Client(server.url);
      await rival.connect();
      await rival.query('begin');
      if (!limited) {
        await rival.query(`insert into toolgate_effects values ($1, '', '', 0)`, [commit.run.id]);
      }
      const delivered = limited ? undefined : proxy.release();
      if (!limited) await waitingForLocks(1);
      const again = store.commit(commit);
      await waitingForLocks(limited ? 1 : 2);
      await Promise.all([rival.end(), delivered ?? proxy.release()]);
      expect(await again).toEqual(stale);
      await expectLandedOnce();
    });

    if (!limited) {
      test('lands if it overtakes the first, which then changes nothing', async () => {
        const { commit, expectLandedOnce } = await lose('hold');
        expect(await store.commit(commit)).toBeUndefined();
        await proxy.release();
        await expectLandedOnce();
      });
    }
  });
});
