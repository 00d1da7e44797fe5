import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { chown, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import {
  controls,
  folderWith,
  freePort,
  ServerProcess,
  type TestServer,
} from './server-process.js';

const run = promisify(execFile);

const DEBIAN_ROOT = '/usr/lib/postgresql';
const debianFolders = (existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [])
  .sort((a, b) => Number(b) - Number(a))
  .map((version) => join(DEBIAN_ROOT, version, 'bin'));
const binaries = folderWith(['initdb', 'postgres'], debianFolders);

export const hasPostgres = binaries !== undefined;

export interface TestPostgres extends TestServer {
  /** The superuser's connection string for the `postgres` database. */
  readonly url: string;
  /** Makes an empty database and returns its connection string. `options` is SQL. */
  createDatabase(options?: string): Promise<string>;
}

/** Starts a private PostgreSQL. `settings` are server parameters, such as `{ fsync: 'off' }`. */
export async function startPostgres(settings: Record<string, string> = {}): Promise<TestPostgres> {
  if (!binaries) throw new Error('PostgreSQL is not installed.');
  const folder = await mkdtemp(join(tmpdir(), 'toolgate-postgres-'));
  const data = join(folder, 'data');
  const passwordFile = join(folder, 'password');
  const password = randomUUID();
  await writeFile(passwordFile, password);
  const user = await unprivilegedUser();
  if (user) await chown(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder };

  const init = ['--username=toolgate', '--auth=scram-sha-256', `--pwfile=${passwordFile}`];
  const format = ['--encoding=UTF8', '--locale=C', '--no-sync'];
  await run(join(binaries, 'initdb'), ['-D', data, ...init, ...format], options);

  const port = await freePort();
  const parameters = Object.entries({
    port,
    listen_addresses: '127.0.0.1',
    unix_socket_directories: '',
    ...settings,
  }).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
  const server = new ServerProcess(
    join(binaries, 'postgres'),
    ['-D', data, ...parameters],
    /ready to accept connections/,
    options,
  );
  await server.start();

  const urlOf = (name: string) => `postgres://toolgate:${password}@127.0.0.1:${port}/${name}`;
  let databases = 0;
  return {
    port,
    url: urlOf('postgres'),
    async createDatabase(options = '') {
      const name = `test_${++databases}`;
      await queryPostgres(urlOf('postgres'), `create database ${name} ${options}`);
      return urlOf(name);
    },
    // SIGQUIT ends every backend at once, with no checkpoint, so the next start replays the log.
    ...controls(server, 'SIGQUIT', () => rm(folder, { recursive: true, force: true })),
  };
}

const pgbouncerFolder = folderWith(['pgbouncer'], ['/usr/sbin']);

export const hasPgbouncer = pgbouncerFolder !== undefined;

/** Starts a private PgBouncer in transaction mode, with three backends, in front of one database. */
export async function startPgbouncer(databaseUrl: string) {
  if (!pgbouncerFolder) throw new Error('PgBouncer is not installed.');
  const url = new URL(databaseUrl);
  const folder = await mkdtemp(join(tmpdir(), 'toolgate-pgbouncer-'));
  const port = await freePort();
  const settings = [
    '[databases]',
    `* = host=${url.hostname} port=${url.port}`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users',
    'pool_mode = transaction',
    'default_pool_size = 3',
    // Otherwise a lone client would keep getting the same backend.
    'server_round_robin = 1',
  ];
  await writeFile(join(folder, 'pgbouncer.ini'), `${settings.join('\n')}\n`);
  await writeFile(join(folder, 'users'), `"${url.username}" "${url.password}"\n`);
  const user = await unprivilegedUser();
  if (user) await chown(folder, user.uid, user.gid);
  const program = join(pgbouncerFolder, 'pgbouncer');
  const server = new ServerProcess(program, ['pgbouncer.ini'], /process up/, {
    ...user,
    cwd: folder,
  });
  await server.start();
  url.port = String(port);
  return {
    url: url.href,
    stop: () => server.end('SIGKILL').then(() => rm(folder, { recursive: true, force: true })),
  };
}

/** Runs SQL on a connection of its own, and returns the rows. */
export async function queryPostgres(connectionString: string, text: string, values?: unknown[]) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** PostgreSQL refuses to run as root. */
async function unprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined;
  const id = async (flag: string) => Number((await run('id', [flag, 'nobody'])).stdout);
  return { uid: await id('-u'), gid: await id('-g') };
}
