import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startCommitProxy } from '../../support/commit-proxy.js';
import { until } from '../support/cluster.js';
import { MINUTE } from '../support/plans.js';
import { auditAnswers, auditRuns, auditTransfers } from './audit.js';
import { Fleet } from './fleet.js';
import { People } from './people.js';
import { MANAGER, numbers, scriptTransfers } from './script.js';
import { World } from './world.js';

const CLIENTS = 24;
/** Past a lease, a tool's deadline with its grace period, and recovery's longest wait. */
const DOWNTIME_MS = 6 * MINUTE;

/** The ways in which a replica ends. The last takes all of `shutdownGraceMs`. */
export const ENDINGS = [
  { signal: 'SIGKILL', at: 'after a payment' },
  { signal: 'SIGTERM', at: 'between the writes' },
  { signal: 'SIGKILL', at: 'between the writes' },
  { signal: 'SIGKILL', at: 'before a payment' },
  { signal: 'SIGTERM', at: 'after a payment' },
  { signal: 'SIGTERM', at: 'while the model hangs' },
];

/** What has to be counted in a soak with these `endings`, if it is to prove anything. */
export function faultsToMeet(endings, { hasProxy }) {
  return [
    ...endings.map(({ signal, at }) => `${signal} ${at}`),
    ...(hasProxy ? ['COMMIT reply dropped'] : []),
    'retry',
    'double submit',
    'disconnect before a write',
    'disconnect during the debit',
    'disconnect after a write',
    'stutter',
    'outage before a write',
    'outage after a write',
    'left to the newer version',
    'approval',
    'repeat withdrawn',
    'settled as made',
    'told of no effects',
    'told that it continues',
  ];
}

/**
 * Makes `size` transfers while everything goes wrong, and audits them twice: once recovery has done
 * all it can, and again once people have worked through their lists. Without a `postgresUrl` it is
 * on SQLite. The seed fixes what everyone tries; the order in which they get to it is the machine's.
 */
export async function soak({ postgresUrl, size, seed, endings, versions, repeats }) {
  const counts = {};
  const count = (what) => void (counts[what] = (counts[what] ?? 0) + 1);
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-transfers-'));
  const proxy = postgresUrl && (await startCommitProxy(postgresUrl));
  const database = proxy ? { connectionString: proxy.url } : { path: join(folder, 'toolgate.db') };
  const world = new World(count);
  const options = { database, worldUrl: await world.listen(), repeats };
  const fleet = (world.fleet = new Fleet(options, versions.length + endings.length));
  const people = new People(fleet, world, count);
  const transfers = scriptTransfers(size, seed);

  try {
    await Promise.all(versions.map((version) => fleet.start(version)));
    if (proxy) proxy.fault = dropReplies(seed, count);
    // The last transfers are left as targets for the last ending.
    const armAt = endings.map((_, n) => Math.floor((0.7 * size * n) / endings.length));
    await inLanes(transfers, (transfer) => {
      world.armed.push(...endings.filter((_, n) => armAt[n] === transfer.id));
      return people.transfer(transfer);
    });
    world.calmDown();
    if (proxy) proxy.fault = () => undefined;

    // Until now, leases and deadlines have run out in real time or not at all.
    await fleet.skip(DOWNTIME_MS);
    let lists = await awaitRecovery(fleet, people);
    const listed = [...lists.calls, ...lists.unsettled].map(({ workflowRunId }) => workflowRunId);
    const { faults, ...recovered } = auditTransfers(transfers, world.ledger, new Set(listed));

    for (let round = 1; lists.calls.length + lists.unsettled.length > 0; round++) {
      if (round > 10) throw new Error(`The lists never empty: ${JSON.stringify(lists)}`);
      await people.workThrough(lists);
      lists = await awaitRecovery(fleet, people);
    }
    const { faults: lasting, ...settled } = auditTransfers(transfers, world.ledger, new Set());
    const runs = [];
    await inLanes(await fleet.list(MANAGER, '/runs'), async ({ workflowRunId }) =>
      runs.push(await fleet.demand(MANAGER, `/runs/${workflowRunId}`, { to: runs.length })),
    );
    faults.push(
      ...lasting,
      ...auditAnswers(people, world.ledger),
      ...auditRuns(runs, world.ledger),
    );
    for (const { replica, signal } of fleet.members)
      if (!replica.isAlive && !signal) faults.push(`a replica crashed: ${replica.stderr}`);

    for (const { status, body } of people.answers) {
      if (status >= 400 && !body.effectsMade) count('told of no effects');
      if (body.outlook === 'continues') count('told that it continues');
      if (body.error === 'StoreException') count('told of a store outage');
      if (body.reason === 'shutdown' && body.outlook === 'continues') count('handed over');
    }
    const totals = {
      requests: world.requests.size,
      runs: runs.length,
      payments: world.ledger.length,
    };
    return { faults, recovered, settled, totals, counts };
  } finally {
    await fleet.end();
    world.close();
    await proxy?.close();
    rmSync(folder, { recursive: true, force: true });
  }
}

async function inLanes(items, work) {
  const queue = items.values();
  const lane = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: CLIENTS }, lane));
}

/** Drops one reply in 50. Now and then it drops them all, for longer than a commit is resent. */
function dropReplies(seed, count) {
  const draw = numbers(seed, 1000);
  let burst = 0;
  return () => {
    const drawn = draw();
    if (drawn === 0) burst = 60;
    if (burst-- <= 0 && drawn >= 20) return undefined;
    count('COMMIT reply dropped');
    return 'drop-reply';
  };
}

/** Waits until no run is under way or due, and gives what is left for people. */
async function awaitRecovery(fleet, people) {
  let busy;
  await until(
    async () => {
      // A run can go from either status to the other between two lists, but not there and back.
      for (const status of ['running', 'ready', 'running'])
        if ((busy = await fleet.list(MANAGER, '/runs', { status })).length > 0) return false;
      return true;
    },
    () => `recovery of ${JSON.stringify(busy)}`,
  );
  return people.lists();
}
