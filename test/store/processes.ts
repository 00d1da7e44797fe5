import { fork, type ForkOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll } from '@jest/globals';
import { buildSync } from 'esbuild';

const root = mkdtempSync(join(tmpdir(), 'toolgate-store-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export const scratchFolder = () => mkdtempSync(join(root, 'case-'));

let worker: string | undefined;

function buildWorker() {
  const outfile = join(root, 'worker.cjs');
  symlinkSync(resolve('node_modules'), join(root, 'node_modules'));
  buildSync({
    entryPoints: ['test/store/worker.ts'],
    outfile,
    bundle: true,
    platform: 'node',
    conditions: ['toolgate-source'],
    external: ['pg', 'better-sqlite3'],
  });
  return outfile;
}

/** Starts a process for each input, and sets them all off at once when every one is ready. */
export async function race(task: string, inputs: object[], options: ForkOptions = {}) {
  const path = (worker ??= buildWorker());
  const children = inputs.map(() =>
    fork(path, { serialization: 'advanced', execArgv: [], ...options }),
  );
  await Promise.all(children.map((child) => once(child, 'message')));
  return Promise.all(
    children.map(async (child, index) => {
      child.send({ task, input: inputs[index] });
      const [[answer]] = await Promise.all([once(child, 'message'), once(child, 'exit')]);
      return answer;
    }),
  );
}
