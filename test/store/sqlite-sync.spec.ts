// A killed process loses nothing that it has written, so no crash test can see a missing fsync.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { describeWith } from '../support/describe-with.js';
import { bundle, scratchFolder } from './processes.js';

/** The last two things that were done to the log before the tool ran. */
async function beforeTheWrite(mode: string) {
  const folder = scratchFolder();
  const trace = join(folder, 'trace');
  const options = ['-y', '-o', trace, '-e', 'trace=write,pwrite64,fsync,fdatasync'];
  const script = [bundle('test/store/paying-process.ts'), join(folder, 'store.db'), mode];
  await promisify(execFile)('strace', [...options, process.execPath, ...script]);
  const [before, after] = readFileSync(trace, 'utf8').split('"PAYING"');
  expect(after).toBeDefined();
  const calls = [...before.matchAll(/^(\w+)\(\d+<[^>]*-wal>/gm)];
  return calls.slice(-2).map(([, call]) => (call.endsWith('sync') ? 'sync' : 'write'));
}

describeWith('strace')("a write's intent", () => {
  test('is synced to the disk before the tool runs', async () => {
    const [real, unsynced] = await Promise.all(['real', 'unsynced'].map(beforeTheWrite));
    expect(real).toEqual(['write', 'sync']);
    // The trace can tell the difference.
    expect(unsynced).toEqual(['write', 'write']);
  });
});
