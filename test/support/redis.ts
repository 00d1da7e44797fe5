import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  controls,
  folderWith,
  freePort,
  ServerProcess,
  type TestServer,
} from './server-process.js';

const DATABASES = 256;

const binaries = folderWith(['redis-server']);

export const hasRedis = binaries !== undefined;

export interface TestRedis extends TestServer {
  readonly host: string;
  readonly url: string;
  /** Connection options for a numbered database that nothing has used yet. */
  createDatabase(): { host: string; port: number; db: number };
}

/** Starts a private Redis. It saves nothing, so a crash or a restart empties it. */
export async function startRedis(): Promise<TestRedis> {
  if (!binaries) throw new Error('Redis is not installed.');
  const dir = await mkdtemp(join(tmpdir(), 'toolgate-redis-'));
  const host = '127.0.0.1';
  const port = await freePort();
  const settings = { bind: host, port, dir, databases: DATABASES, save: '' };
  const server = new ServerProcess(
    join(binaries, 'redis-server'),
    Object.entries(settings).flatMap(([name, value]) => [`--${name}`, String(value)]),
    /Ready to accept connections/,
  );
  await server.start();

  let db = 0;
  return {
    host,
    port,
    url: `redis://${host}:${port}`,
    createDatabase: () => ({ host, port, db: ++db }),
    ...controls(server, 'SIGKILL', () => rm(dir, { recursive: true, force: true })),
  };
}
