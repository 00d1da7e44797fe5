// A process that opens a store on a signal from its parent, then runs the commits it is sent.
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { defaultStorage } from '#store';

const tasks = {
  async commit({ location, commits, together }) {
    const store = location.startsWith('postgres:')
      ? postgresStore({ connectionString: location })
      : sqliteStore({ path: location });
    await store.open();
    const results = [];
    for (const commit of commits) {
      results.push(together ? store.commit(commit) : await store.commit(commit));
    }
    const refusals = await Promise.all(results.map(async (result) => result)).finally(() =>
      store.close(),
    );
    return refusals.map((refusal) => refusal?.reason ?? 'landed');
  },

  async defaults({ path, secret }) {
    const given = { secret, store: path && sqliteStore({ path }) };
    const logs = [];
    const log = (line) => logs.push(line);
    const { store, ...rest } = await defaultStorage(given, { warn: log, error: log });
    const drivers = Object.keys(require.cache).filter((file) =>
      /node_modules.(pg|better-sqlite3)\b/.test(file),
    );
    await store.open();
    await store.addSetting('first', String(process.pid));
    const first = (await store.readSettings()).get('first');
    await store.close();
    return { ...rest, persistent: store.persistent, first, drivers, logs };
  },
};

process.once('message', async ({ task, input }) => {
  const answer = await tasks[task](input).catch((error) => ({ error: String(error) }));
  process.send(answer, () => process.disconnect());
});
process.send('ready');
