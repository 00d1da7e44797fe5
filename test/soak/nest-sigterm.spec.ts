import { afterAll, expect, test } from '@jest/globals';
import { buildSync } from 'esbuild';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { SECRET, until } from '../support/desk.js';

const { dependencies, peerDependencies, devDependencies } = JSON.parse(
  readFileSync('package.json', 'utf8'),
);
mkdirSync('node_modules/.cache', { recursive: true });
const folder = mkdtempSync(resolve('node_modules/.cache/toolgate-sigterm-'));
const children = [];
afterAll(() => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(folder, { recursive: true, force: true });
});

test('after SIGTERM a run gets the grace period, and one that needs longer is handed over', async () => {
  const outfile = join(folder, 'app.mjs');
  buildSync({
    entryPoints: ['test/soak/nest-sigterm-app.ts'],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    conditions: ['toolgate-source'],
    external: Object.keys({ ...dependencies, ...peerDependencies, ...devDependencies }),
  });
  async function start(...args) {
    const child = fork(outfile, [join(folder, 'store.db'), SECRET, ...args], { execArgv: [] });
    children.push(child);
    const said: string[] = [];
    child.on('message', (message) => said.push(message));
    const url = await until(() => said.find((each) => each.startsWith('http')), 25_000);
    return { child, url, writes: () => said.filter((each) => each !== url).sort() };
  }
  const [leaving, staying] = await Promise.all([start('hanging'), start()]);
  const answers = ['quick', 'slow'].map(async (ref) => {
    const headers = { 'content-type': 'application/json', connection: 'close' };
    const body = JSON.stringify({ ref });
    const response = await fetch(leaving.url, { method: 'POST', headers, body });
    return { status: response.status, ...(await response.json()) };
  });
  await until(() => leaving.writes().length === 2);

  const exited = once(leaving.child, 'exit');
  leaving.child.kill('SIGTERM');
  expect(await Promise.all(answers)).toMatchObject([
    { status: 201, answer: 'Moved' },
    { status: 409, reason: 'shutdown', outlook: 'continues', challenge: expect.any(String) },
  ]);
  await exited;
  await until(() => staying.writes().length > 0);
  expect(leaving.writes()).toEqual(['credit quick', 'debit quick', 'debit slow']);
  expect(staying.writes()).toEqual(['credit slow']);
}, 60_000);
