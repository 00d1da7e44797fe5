// Saves the SQL with which a built checkout of Toolgate 0.1 commits, leases and counts limits.
//
//   node test/upgrade/record-statements.mjs <checkout>
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [checkout] = process.argv.slice(2);
if (!checkout) throw new Error('Give the folder of a built checkout of Toolgate 0.1.');
const load = (path) => import(pathToFileURL(resolve(checkout, 'dist/esm/store/src', path)).href);

const { compile } = await load('sql/statement.js');
const { insertRun, updateRun, advanceRun, moveWakeAt } = await load('sql/commit-statements.js');
const { selectDueRuns } = await load('sql/lookups.js');
const { shareWrites, exceededLimits } = await load('sql/shares.js');

const takeShares = { holder: '', shares: [{ key: '', amount: 1, max: 1, since: 0, expiresAt: 0 }] };
const [deleteShares, putShare] = shareWrites({ takeShares }, 0);
const [lockLimits, sumShares] = exceededLimits(takeShares);
const calls = {
  insertRun: insertRun(),
  updateRun: updateRun(),
  advanceRun: advanceRun(),
  setWakeAt: moveWakeAt(),
  dueRuns: selectDueRuns(),
  deleteShares,
  putShare,
  lockLimits,
  sumShares,
};

for (const kind of ['sqlite', 'postgres']) {
  const dialect = (await load(`${kind}/dialect.js`))[`${kind}Dialect`];
  const statements = Object.entries(calls).map(([name, { statement, args }]) => [
    name,
    // The lock is that of the limit whose key is empty.
    { ...compile(statement, dialect), ...(name === 'lockLimits' && { args }) },
  ]);
  writeFileSync(
    new URL(`0.1/${kind}-statements.json`, import.meta.url),
    `${JSON.stringify(Object.fromEntries(statements), null, 2)}\n`,
  );
}
