import { readFileSync } from 'node:fs';
import { queryPostgres } from '../../../../test/support/postgres.js';

/** Linux counts CPU time in hundredths of a second. */
const MICROSECONDS_PER_TICK = 10_000;

/** The user and system time of a process and of the children that it has waited for. */
function ticksOf(pid: string): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
}

/** What a server on this machine has used so far: microseconds of CPU, and bytes of log. */
export async function usedByPostgres(url: string): Promise<{ cpu: number; logBytes: number }> {
  const [{ pid, logBytes }] = await queryPostgres(
    url,
    `select split_part(pg_read_file('postmaster.pid'), e'\\n', 1) as pid,
      (pg_current_wal_insert_lsn() - '0/0')::float8 as "logBytes"`,
  );
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
  let ticks = ticksOf(pid);
  for (const child of children) {
    try {
      ticks += ticksOf(child);
    } catch {
      // The backend that answered the query has just ended.
    }
  }
  return { cpu: ticks * MICROSECONDS_PER_TICK, logBytes };
}
