import { fork, type ForkOptions } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { afterAll } from '@jest/globals';
import { buildSync } from 'esbuild';

const root = mkdtempSync(join(tmpdir(), 'toolgate-store-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

export const scratchFolder = () => mkdtempSync(join(root, 'case-'));

symlinkSync(resolve('node_modules'), join(root, 'node_modules'));

/** Builds a script that Node can run, once, and returns its path. */
export function bundle(entryPoint: string) {
  const outfile = join(root, `${basename(entryPoint, '.ts')}.cjs`);
  if (existsSync(outfile)) return outfile;
  buildSync({
    entryPoints: [entryPoint],
    outfile,
    bundle: true,
    platform: 'node',
    conditions: ['toolgate-source'],
    external: ['pg', 'better-sqlite3', '@nestjs/*'],
  });
  return outfile;
}

/** Starts a process for each input, and sets them all off at once when every one is ready. */
export async function race(task: string, inputs: object[], options: ForkOptions = {}) {
  const path = bundle('test/store/worker.ts');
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
