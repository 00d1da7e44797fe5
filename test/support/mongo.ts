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

const binaries = folderWith(['mongod']);

export const hasMongo = binaries !== undefined;

/** Starts a private MongoDB. */
export async function startMongo(): Promise<TestServer & { readonly url: string }> {
  if (!binaries) throw new Error('MongoDB is not installed.');
  const folder = await mkdtemp(join(tmpdir(), 'toolgate-mongo-'));
  const port = await freePort();
  const server = new ServerProcess(
    join(binaries, 'mongod'),
    ['--dbpath', folder, '--bind_ip', '127.0.0.1', '--port', String(port), '--nounixsocket'],
    /Waiting for connections/,
  );
  await server.start();
  return {
    port,
    url: `mongodb://127.0.0.1:${port}/test`,
    ...controls(server, 'SIGKILL', () => rm(folder, { recursive: true, force: true })),
  };
}
