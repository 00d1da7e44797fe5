// Measures the CPU that a process spends on each event of a backlog. Build first.
//
//   node test/events/delivery-cost.mjs [postgres URL of a scratch database]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

const [url] = process.argv.slice(2);

async function sqlite() {
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-events-'));
  return {
    store: () => sqliteStore({ path: join(folder, 'toolgate.db') }),
    remove: async () => rmSync(folder, { recursive: true }),
  };
}

async function postgres() {
  const connectionString = `${url}?options=-c%20search_path%3Ddelivery_cost`;
  const client = new pg.Client(connectionString);
  await client.connect();
  await client.query('create schema delivery_cost');
  return {
    store: () => postgresStore({ connectionString }),
    remove: () => client.query('drop schema delivery_cost cascade').then(() => client.end()),
  };
}

const refund = defineTool({
  name: 'refund',
  description: 'Refund',
  trust: 'trusted',
  security: { permission: 'refund' },
  execute() {},
});

function start(database, options) {
  return createToolgate({
    providers: { fake: new FakeModel() },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: ['refund'],
      allowedPermissions: ['refund'],
      allowWorkflowResume: true,
    }),
    store: database.store(),
    secret: 'a-secret-for-measuring-32-characters',
    tools: [refund],
    recovery: false,
    ...options,
  });
}

/** Has a process without the listener request approvals, and gives the microseconds for each delivery. */
async function measure(database, waiting) {
  const model = new FakeModel();
  const worker = await start(database, { providers: { fake: model } });
  const help = worker.operation({ name: 'help', model: 'm', tools: ['refund'] });
  for (let count = 0; count < waiting; count++) {
    model.calls('refund', {});
    await runAs({ id: crypto.randomUUID(), permissions: ['refund'] }, () =>
      help('Refund me'),
    ).catch((error) => {
      if (!error.approvalId) throw error;
    });
  }
  await worker.close();
  await sleep(600);

  let heard = 0;
  const listening = await start(database, { onEvent: () => heard++, delivery: { intervalMs: 20 } });
  const before = process.cpuUsage();
  const isDone = () => heard >= waiting;
  while (!isDone()) await sleep(20);
  await listening.close();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / waiting;
}

for (const open of url ? [sqlite, postgres] : [sqlite]) {
  const database = await open();
  await (await start(database, { onEvent() {} })).close();
  // Warms the process up.
  await measure(database, 500);
  for (const waiting of [100, 1000]) {
    const times = [];
    for (let round = 0; round < 3; round++) times.push(await measure(database, waiting));
    const [least, median, most] = times.sort((a, b) => a - b).map(Math.round);
    console.log(
      `${open.name}, ${waiting} waiting: ${median} µs of CPU per event (${least} to ${most})`,
    );
  }
  await database.remove();
}
