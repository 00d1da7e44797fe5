import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { race, scratchFolder } from './processes.js';

const start = (cwd: string, NODE_ENV: string, ...given: object[]) =>
  race('defaults', given, { cwd, env: { NODE_ENV } });

test('racing processes share one private key and one database', async () => {
  const cwd = scratchFolder();
  const [first, ...rest] = await start(cwd, '', {}, {}, {}, {});
  expect(first).toMatchObject({ persistent: true, drivers: [] });
  expect(first.secret).toHaveLength(43);
  expect(rest).toEqual([first, first, first]);
  const folder = join(cwd, '.toolgate');
  expect(first.logs).toEqual([expect.stringContaining(join(folder, 'toolgate.db'))]);
  expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('*\n');
  const files = readdirSync(folder).filter((name) => !/-(wal|shm)$/.test(name));
  expect(files).toEqual(['.gitignore', 'secret', 'toolgate.db']);
  for (const name of files) expect(statSync(join(folder, name)).mode & 0o777).toBe(0o600);
});

test('under test, each store is in memory and nothing is written', async () => {
  const cwd = scratchFolder();
  const [one, two, given] = await start(cwd, 'test', {}, {}, { secret: 'mine' });
  expect(one).toMatchObject({ persistent: false, logs: [] });
  expect(one.secret).not.toBe(two.secret);
  expect(given).toMatchObject({ secret: 'mine' });
  expect(readdirSync(cwd)).toEqual([]);
});

test('under test, a persistent store keeps its secret across a restart', async () => {
  const cwd = scratchFolder();
  const before = await start(cwd, 'test', { path: 'own.db' });
  expect(before[0].secret).toHaveLength(43);
  expect(await start(cwd, 'test', { path: 'own.db' })).toEqual(before);
});

test('in production, both must be given', async () => {
  const given = [{ secret: 'mine' }, { path: 'own.db' }, { path: 'own.db', secret: 'mine' }];
  expect(await start(scratchFolder(), 'production', ...given)).toMatchObject([
    { error: expect.stringMatching(/^ConfigurationException.*\n- store: .*postgresStore.*$/) },
    { error: expect.stringMatching(/^ConfigurationException.*\n- secret: .*openssl.*$/) },
    { secret: 'mine' },
  ]);
});

test('the defaults are for development and tests only', async () => {
  const hosted = { FLY_APP_NAME: 'shop' };
  const cwd = scratchFolder();
  const startWith = async (env: NodeJS.ProcessEnv) =>
    (await race('defaults', [{}], { cwd, env }))[0];
  expect(await Promise.all([{ NODE_ENV: 'staging' }, hosted].map(startWith))).toEqual([
    { error: expect.stringMatching(/^ConfigurationException[^]*store: With NODE_ENV=staging/) },
    { error: expect.stringMatching(/^ConfigurationException[^]*secret: On Fly.io \(FLY_APP_NAME/) },
  ]);
  expect(readdirSync(cwd)).toEqual([]);
  expect(await startWith({ ...hosted, NODE_ENV: 'development' })).toMatchObject({
    persistent: true,
  });
});

test('a folder that cannot be made gets an error with a remedy', async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, '.toolgate'), '');
  const [{ error }] = await start(cwd, '', {});
  expect(error).toMatch(/^StoreException.*pass `store` and `secret`/);
});
