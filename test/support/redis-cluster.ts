import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { until } from './desk.js';
import { freePort, ServerProcess } from './server-process.js';

const host = '127.0.0.1';
const SLOTS = [
  [0, 5460],
  [5461, 10_922],
  [10_923, 16_383],
];

async function startNode(dir: string, slots: number[]) {
  const [port, busPort] = await Promise.all([freePort(), freePort()]);
  const settings = {
    bind: host,
    port,
    dir,
    save: '',
    'cluster-enabled': 'yes',
    'cluster-port': busPort,
    'cluster-config-file': `${port}.conf`,
  };
  const server = new ServerProcess(
    'redis-server',
    Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
    /Ready to accept connections/,
  );
  await server.start();
  const client = new Redis({ host, port });
  await client.call('cluster', 'addslotsrange', ...slots);
  return { port, busPort, server, client };
}

/** Starts a private Redis Cluster of three masters. It needs Redis 7. */
export async function startRedisCluster() {
  const dir = await mkdtemp(join(tmpdir(), 'toolgate-redis-cluster-'));
  const nodes = await Promise.all(SLOTS.map((slots) => startNode(dir, slots)));
  // Gossip would introduce them too, but takes seconds.
  for (const [index, { client }] of nodes.entries()) {
    for (const { port, busPort } of nodes.slice(0, index)) {
      await client.call('cluster', 'meet', host, port, busPort);
    }
  }
  for (const { client } of nodes) {
    await until(async () => (await client.cluster('INFO')).includes('cluster_state:ok'));
    client.disconnect();
  }
  return {
    nodes: nodes.map(({ port }) => ({ host, port })),
    stop: async () => {
      await Promise.all(nodes.map(({ server }) => server.end('SIGKILL')));
      await rm(dir, { recursive: true, force: true });
    },
  };
}
