import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import pg from 'pg';
import { postgresStore, type PostgresStoreOptions } from 'toolgate/postgres';
import { ConfigurationException, StoreException } from '#core';
import { describeWith } from '../support/describe-with.js';
import { until } from '../support/desk.js';
import { queryPostgres, startPostgres, type TestPostgres } from '../support/postgres.js';
import { expectCancelled } from './cancelling.js';
import { CROWD_SEARCHES, storeCrowd } from './crowd.js';
import { inbox, numbered, share, step, taking } from './records.js';

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function open(options: PostgresStoreOptions) {
  const store = postgresStore(options);
  cleanups.push(() => store.close());
  await store.open();
  return store;
}

function poolOf(config: pg.PoolConfig) {
  const pool = new pg.Pool(config);
  cleanups.push(() => pool.end());
  return pool;
}

test('wrong options are refused at once', () => {
  const connectionString = 'postgres://unused';
  for (const options of [
    { connectionString: undefined },
    { connectionString, pool: new pg.Pool() },
    { pool: new pg.Client() },
    { connectionString, timeoutMs: 0 },
  ]) {
    expect(() => postgresStore(options as never)).toThrow(ConfigurationException);
  }
});

test('a server that never answers times out', async () => {
  const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  cleanups.push(() => silent.close());
  const connectionString = `postgres://u:p@127.0.0.1:${(silent.address() as AddressInfo).port}/d`;
  await expect(open({ connectionString, timeoutMs: 50 })).rejects.toThrow(/ETIMEDOUT/);
});

describeWith('postgres')('the PostgreSQL store', () => {
  let server: TestPostgres;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.stop());

  test('keeps the password out of errors', async () => {
    const at = `127.0.0.1:${server.port}/postgres`;
    for (const [password, message] of [
      ['canary', /refused the user name or password/],
      ['canary/#', /not a URL/],
    ] as const) {
      const connectionString = `postgres://toolgate:${password}@${at}`;
      const error = await open({ connectionString }).catch((thrown) => thrown);
      expect(error.message).toMatch(message);
      expect(inspect(error)).not.toContain('canary');
    }
  });

  test('works on a pool with odd settings, and leaves it as it was', async () => {
    const pool = poolOf({
      connectionString: await server.createDatabase(),
      max: 4,
      options: '-c default_transaction_isolation=serializable -c bytea_output=escape',
      types: { getTypeParser: () => (text: string) => `<${text}>` },
    });
    // A trigger loads PL/pgSQL, whose own settings then appear.
    const listing = "select name, setting from pg_settings where name not like 'plpgsql.%'";
    const settings = async () => (await pool.query(listing)).rows;
    const before = await settings();
    const store = await open({ pool });
    const commit = step('a', 1, {}, { sealed: Buffer.from('\\x\0\xff\\123', 'latin1') });
    await store.commit(commit);
    expect(await store.loadRun('a')).toMatchObject({
      run: commit.run,
      journal: [{ sealed: commit.sealed }],
    });
    const landed = async (make: (id: string) => ReturnType<typeof step>) =>
      (await Promise.all(numbered(12).map((id) => store.commit(make(id))))).filter((no) => !no);
    expect(await landed(() => step('a', 2))).toHaveLength(1);
    expect(await landed((id) => step(id, 1, {}, taking(id, share('k', 1, 3))))).toHaveLength(3);
    await store.close();
    expect(await settings()).toEqual(before);
    expect(pool.listenerCount('error')).toBe(0);
  });

  test('commits of one moment share a transaction, and one that is refused harms no other', async () => {
    const url = await server.createDatabase();
    const store = await open({ connectionString: url });
    const ids = numbered(8);
    const commitAll = (make) => Promise.all(ids.map((id) => store.commit(make(id))));
    const transactions = async (version) => {
      const count =
        'select count(distinct xmin::text)::int from toolgate_journal where version = $1';
      return (await queryPostgres(url, count, [version]))[0].count;
    };
    expect(await commitAll((id) => step(id, 1))).toEqual(ids.map(() => undefined));
    expect(await transactions(1)).toBeLessThan(ids.length);

    const skipping = await commitAll((id) => step(id, id === ids[2] ? 3 : 2));
    expect(skipping).toEqual(ids.map((id) => (id === ids[2] ? { reason: 'stale' } : undefined)));

    const placing = await commitAll((id) => {
      const key = id === ids[4] || id === ids[5] ? 'same' : id;
      const addWrites = [{ key, position: 0, holder: id }];
      return step(id, id === ids[2] ? 2 : 3, {}, { addWrites });
    });
    expect(placing.filter(Boolean)).toEqual([{ reason: 'write-taken' }]);
    expect((await store.findWrites('same', 0)).counting).toHaveLength(1);
  });

  test('waits for the disk on durable commits only, whatever the session says', async () => {
    const url = await server.createDatabase();
    const store = await open({
      connectionString: `${url}?options=-c%20synchronous_commit%3Dlocal`,
    });
    await queryPostgres(
      url,
      `create table seen (id text, level text);
      create function note() returns trigger language plpgsql as $$ begin
        insert into seen values (new.id, current_setting('synchronous_commit')); return null; end $$;
      create constraint trigger at_commit after insert on toolgate_runs initially deferred
        for each row execute function note()`,
    );
    const limited = taking('h', share('k', 1, 1));
    await store.commit(step('a', 1, {}, { durable: true }));
    await store.commit(step('b', 1));
    await store.commit(step('c', 1, {}, { durable: true, ...limited }));
    await store.commit(step('d', 1, {}, limited));
    const seen = await queryPostgres(url, 'select level from seen order by id');
    expect(seen.map(({ level }) => level)).toEqual(['on', 'off', 'on', 'off']);
  });

  test('reads only the rows it lists, however rare they are', async () => {
    const pool = poolOf({ connectionString: await server.createDatabase(), max: 1 });
    const store = await open({ pool });
    await pool.query(`
      insert into toolgate_runs (id, operation, owner, status, version, fence, evidence_count,
        evidence_head, mac, created_at, updated_at, ended_at, pruned_version)
      select i, 'o', '', 'completed', 1, 1, 0, '', '', 1, 1, 1, 1 from generate_series(1, 10000) i;
      insert into toolgate_inbox (id, run_id, permission) select id, id, 'p' from toolgate_runs;
      insert into toolgate_writes select 'k', i, i, 1 from generate_series(1, 10000) i;
      analyze`);
    // The counters of this one transaction then cover the store's reads.
    await pool.query('begin');
    const rowsRead = async () => {
      const { rows } = await pool.query(
        'select sum(seq_tup_read + idx_tup_fetch) as n from pg_stat_xact_user_tables',
      );
      return Number(rows[0].n);
    };
    const before = await rowsRead();
    expect(await store.listRuns({ tenantId: null, limit: 10 })).toHaveLength(10);
    await store.listRuns({ tenantId: null, status: 'unknown', limit: 10 });
    await store.listInbox(inbox({ permissions: ['p', 'rare'], limit: 10 }));
    await store.dueRuns({ operations: ['o'], now: 9, limit: 10 });
    await store.dueRuns({ now: 9, limit: 10 });
    expect(await store.findWrites('k', 9)).toEqual({ counting: [], nextPosition: 10001 });
    await store.uncheckpointedRuns(undefined, 10);
    await store.loadRun('5000');
    await store.prune(9, 9);
    expect((await rowsRead()) - before).toBeLessThan(100);
    await pool.query('rollback');
  });

  test('searches without reading the runs that do not match', async () => {
    const pool = poolOf({ connectionString: await server.createDatabase(), max: 1 });
    const store = await open({ pool });
    await storeCrowd(store, (sql) => pool.query(`${sql}; analyze`), 'postgres');
    const rowsRead = async () => {
      const { rows } = await pool.query(`select sum(pg_stat_get_xact_tuples_returned(oid)) as n
        from pg_class where relname like 'toolgate_%'`);
      return Number(rows[0].n);
    };
    for (const plan of ['custom', 'generic']) {
      await pool.query(`begin; set local plan_cache_mode = force_${plan}_plan`);
      for (const [query, found] of CROWD_SEARCHES) {
        const before = await rowsRead();
        expect([query, (await store.listRuns(query)).length]).toEqual([query, found]);
        expect([query, (await rowsRead()) - before < 100]).toEqual([query, true]);
      }
      await pool.query('rollback');
    }
  });

  test('checks a full window without reading it', async () => {
    const pool = poolOf({ connectionString: await server.createDatabase(), max: 1 });
    const store = await open({ pool });
    await pool.query(`insert into toolgate_shares
      select i, 'k', 1, i, 1e12 from generate_series(1, 10000) i; analyze`);
    const take = (id: string, max: number) =>
      store.commit(step(id, 1, {}, taking(id, share('k', 1, max, { since: Number(id) }))));
    expect(await take('0', 10000)).toMatchObject({ reason: 'limit-exceeded' });
    const rowsRead = async () => {
      await pool.query('select pg_stat_force_next_flush()');
      const { rows } = await pool.query(`select seq_tup_read + idx_tup_fetch + (select
        sum(idx_tup_read) from pg_stat_user_indexes i where i.relid = t.relid) as n
        from pg_stat_user_tables t where relname = 'toolgate_shares'`);
      return Number(rows[0].n);
    };
    const before = await rowsRead();
    for (const id of numbered(41).slice(1)) {
      expect(await store.sumShares('k', Number(id), id)).toBe(9999);
      expect(await take(id, 10000)).toBeUndefined();
    }
    // Eighty checks together read less than one window.
    expect((await rowsRead()) - before).toBeLessThan(5000);
  });

  test('leaves connections for others while a limit is locked', async () => {
    const connectionString = await server.createDatabase();
    const store = await open({ pool: poolOf({ connectionString, max: 3 }) });
    const take = (id: string, key: string) =>
      store.commit(step(id, 1, {}, taking(id, share(key, 1, 20))));
    const rival = new pg.Client({ connectionString });
    await rival.connect();
    const lock = createHash('sha256').update('toolgate:share:hot').digest().readBigInt64BE();
    await rival.query(`select pg_advisory_lock(${lock})`);
    const hot = numbered(30).map((id) => take(id, 'hot'));
    expect(await take('other', 'cold')).toBeUndefined();

    const impatient = await open({ connectionString, timeoutMs: 300 });
    const late = ['a', 'b', 'c'].map((id) =>
      impatient.commit(step(id, 1, {}, taking(id, share('hot', 1, 20)))),
    );
    await Promise.all(late.map((commit) => expect(commit).rejects.toThrow(/ETIMEDOUT/)));
    await rival.end();
    expect((await Promise.all(hot)).filter((refusal) => !refusal)).toHaveLength(20);
    await impatient.close();
    await impatient.open();
    expect(
      await impatient.commit(step('d', 1, {}, taking('d', share('hot', 1, 21)))),
    ).toBeUndefined();
  });

  test('cancels on the server what it gives up on', async () => {
    const connectionString = await server.createDatabase();
    await expectCancelled(await open({ connectionString, timeoutMs: 500 }), connectionString);
  });

  test("tells the server's time, whatever this machine's clocks say", async () => {
    const realNow = Date.now;
    const wall = jest.spyOn(Date, 'now').mockImplementation(() => realNow() + 3_600_000);
    cleanups.push(() => jest.restoreAllMocks());
    expect(() => postgresStore({ connectionString: server.url }).now()).toThrow(/not open/);
    const store = await open({ connectionString: await server.createDatabase() });
    const isRight = () => Math.abs(store.now() - realNow()) < 60_000;
    expect(isRight()).toBe(true);
    wall.mockImplementation(() => realNow() - 3_600_000);
    expect(isRight()).toBe(true);

    // As after a suspension, the monotonic clock loses an hour that the wall clock does not.
    await store.close();
    await store.open();
    const monotonic = performance.now.bind(performance);
    jest.spyOn(performance, 'now').mockImplementation(() => monotonic() - 3_600_000);
    wall.mockRestore();
    expect(isRight()).toBe(false);
    await until(isRight);
    await store.close();
    expect([isRight(), Number.isInteger(store.now())]).toEqual([true, true]);
  });

  test('needs no right to change a schema that is up to date', async () => {
    const admin = await server.createDatabase();
    await queryPostgres(admin, "create role app login password 'app'");
    const connectionString = admin.replace(/toolgate:.*@/, 'app:app@');
    await expect(open({ connectionString })).rejects.toThrow(/lacks a privilege/);
    await open({ connectionString: admin });
    await queryPostgres(
      admin,
      'grant select, insert, update, delete on all tables in schema public to app',
    );
    expect(await (await open({ connectionString })).commit(step('a', 1))).toBeUndefined();
  });

  test('gives up on a statement or a pool that hangs, and recovers', async () => {
    const connectionString = await server.createDatabase();
    await open({ connectionString });
    const pool = poolOf({ connectionString, max: 2 });
    const store = await open({ pool, timeoutMs: 400 });
    const rival = await pool.connect();
    await rival.query('begin; lock toolgate_runs');
    await expect(store.findRun('a')).rejects.toThrow(/ETIMEDOUT/);
    const last = await pool.connect();
    await expect(store.readSettings()).rejects.toThrow(/ETIMEDOUT/);
    await rival.query('commit');
    for (const client of [rival, last]) client.release();
    expect(await store.commit(step('a', 1))).toBeUndefined();
  });

  test('a client that stalls in a transaction loses its locks and its commit', async () => {
    const connectionString = await server.createDatabase();
    const store = await open({ connectionString });
    const pool = poolOf({ connectionString });
    const stalling = await open({ pool });
    const client = await pool.connect();
    const send = client.query.bind(client);
    let rival;
    client.query = (async (config) => {
      if (config.text === 'commit') {
        rival = await store.commit(step('b', 1, {}, taking('b', share('k', 1, 1))));
      }
      return send(config);
    }) as never;
    client.release();
    const commit = stalling.commit(step('a', 1, {}, taking('a', share('k', 1, 1))));
    await expect(commit).rejects.toThrow(StoreException);
    expect([rival, await store.findRun('a')]).toEqual([undefined, undefined]);
    expect(await store.findRun('b')).toBeDefined();
  });

  test('outlives a restart and a crash, with durable commits intact', async () => {
    const connectionString = await server.createDatabase();
    const stores = [
      await open({ connectionString }),
      await open({ pool: poolOf({ connectionString }) }),
    ];
    await server.restart();
    await stores[0].commit(step('a', 1, {}, { durable: true }));
    await stores[1].commit(step('a', 2, {}, { durable: true }));
    await server.crash();
    await expect(stores[0].commit(step('a', 3))).rejects.toThrow(StoreException);
    await server.start();
    for (const store of stores) expect(await store.findRun('a')).toMatchObject({ version: 2 });
  });
});
