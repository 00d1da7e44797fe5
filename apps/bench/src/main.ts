import { cpus, loadavg, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { stopAll } from './harness/remote.js';
import { figure } from './harness/report.js';
import { approvals } from './sections/approvals.js';
import { chat } from './sections/chat.js';
import { growth } from './sections/growth.js';
import { inputs } from './sections/inputs.js';
import { interfaces } from './sections/interfaces.js';
import { kept } from './sections/kept.js';
import { load, loadPostgres, loadVariants } from './sections/load.js';
import { loop } from './sections/loop.js';
import { memory } from './sections/memory.js';
import { parallel } from './sections/parallel.js';
import { replay } from './sections/replay.js';
import { routes } from './sections/routes.js';
import { search } from './sections/search.js';
import { startUp } from './sections/start-up.js';
import { storedRuns } from './sections/stored-runs.js';
import { streaming } from './sections/streaming.js';
import { transactions } from './sections/transactions.js';
import { usage } from './sections/usage.js';
import { writes } from './sections/writes.js';

const SECTIONS = new Map(
  Object.entries({
    load,
    'load-variants': loadVariants,
    'load-postgres': loadPostgres,
    loop,
    writes,
    streaming,
    chat,
    memory,
    kept,
    parallel,
    approvals,
    transactions,
    'start-up': startUp,
    'stored-runs': storedRuns,
    search,
    usage,
    replay,
    growth,
    interfaces,
    routes,
    inputs,
  }),
);

const chosen = process.argv.length > 2 ? process.argv.slice(2) : [...SECTIONS.keys()];
const unknown = chosen.find((name) => !SECTIONS.has(name));
if (unknown !== undefined) {
  console.error(
    `There is no section "${unknown}". Choose from: ${[...SECTIONS.keys()].join(', ')}.`,
  );
  process.exit(2);
}

// The corpus is found from the root of the repository.
process.chdir(resolve(import.meta.dirname, '../../../../../..'));
const machine = `${cpus().length} × ${cpus()[0]?.model}, ${figure(totalmem() / 2 ** 30)} GiB`;
console.log(`Node ${process.version} on ${process.platform}, ${machine}`);

for (const name of chosen) {
  console.log(`\n## ${name} (load ${figure(loadavg()[0]!)})\n`);
  try {
    await SECTIONS.get(name)!();
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await stopAll();
  }
}
