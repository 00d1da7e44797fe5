import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, jest } from '@jest/globals';
import { Cluster, usePostgres } from '../crash/support/cluster.js';
import { testOutage } from '../crash/support/outages.js';
import { describeWith } from '../support/describe-with.js';
import { queryPostgres } from '../support/postgres.js';

jest.setTimeout(120_000);

const MEGABYTES = 48;
const disk = mkdtempSync(join(tmpdir(), 'toolgate-disk-'));
const mounted =
  spawnSync('mount', ['-t', 'tmpfs', '-o', `size=${MEGABYTES}m`, 'tmpfs', disk]).status === 0;
if (!mounted) {
  rmSync(disk, { recursive: true });
  process.stderr.write('Skipped: "a full disk" needs the right to mount a tmpfs.\n');
}

function fillDisk() {
  const filler = join(disk, 'filler');
  expect(() => writeFileSync(filler, Buffer.alloc(MEGABYTES * 2 ** 20))).toThrow('ENOSPC');
  return () => rmSync(filler);
}

(mounted ? describe : describe.skip)('a full disk', () => {
  afterAll(() => {
    execFileSync('umount', ['--lazy', disk]);
    rmSync(disk, { recursive: true });
  });

  testOutage('SQLite runs out of space', async () => ({
    cluster: new Cluster({ path: join(mkdtempSync(join(disk, 'sqlite-')), 'toolgate.db') }),
    fail: fillDisk,
  }));

  describeWith('postgres')('under a tablespace', () => {
    const postgres = usePostgres();
    let tablespaces = 0;

    testOutage('PostgreSQL runs out of space', async () => {
      const { url } = postgres.server;
      const name = `small_${++tablespaces}`;
      const folder = join(disk, name);
      const [{ data_directory: data }] = await queryPostgres(url, 'show data_directory');
      const { uid, gid } = statSync(data);
      mkdirSync(folder);
      chownSync(folder, uid, gid);
      await queryPostgres(url, `create tablespace ${name} location '${folder}'`);
      return { cluster: await postgres.cluster(`tablespace ${name}`), fail: fillDisk };
    });
  });
});
