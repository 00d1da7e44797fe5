import { fork } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { afterAll } from '@jest/globals';
import { buildSync } from 'esbuild';

const OPTIONAL_IN_NEST = ['@nestjs/microservices', '@nestjs/websockets', '@nestjs/graphql'];

let folder;
const bundles = new Map();
const alive = new Set();

afterAll(async () => {
  await Promise.all([...alive].map((replica) => replica.kill()));
  if (folder) rmSync(folder, { recursive: true, force: true });
});

/** Bundles a worker from source, in a place from which it finds the installed packages. */
function bundled(entry) {
  if (!bundles.has(entry)) {
    mkdirSync('node_modules/.cache', { recursive: true });
    folder ??= mkdtempSync(resolve('node_modules/.cache/toolgate-crash-'));
    bundles.set(entry, join(folder, `${basename(entry, '.ts')}.cjs`));
    buildSync({
      entryPoints: [entry],
      outfile: bundles.get(entry),
      bundle: true,
      platform: 'node',
      conditions: ['toolgate-source'],
      // The rest is bundled, because hundreds of processes start and one file loads faster.
      external: ['pg', 'better-sqlite3', 'bullmq', 'undici', 'class-*', ...OPTIONAL_IN_NEST],
      tsconfigRaw: { compilerOptions: { experimentalDecorators: true } },
    });
  }
  return bundles.get(entry);
}

/** The parent's end of a worker process. It emits the worker's messages by their `kind`. */
export class Replica extends EventEmitter {
  readonly logs = [];
  readonly events = [];
  readonly points = [];
  readonly child;
  readonly exited;
  stderr = '';
  #replies = new Map();
  #held = new Map();
  #lastId = 0;

  constructor(entry = 'test/crash/support/worker.ts') {
    super();
    this.child = fork(bundled(entry), { execArgv: [], stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
    this.exited = once(this.child, 'close').finally(() => alive.delete(this));
    alive.add(this);
    this.child.stderr.on('data', (chunk) => (this.stderr += chunk));
    this.child.on('message', (message) => this.emit(message.kind, message));
    this.on('log', ({ line }) => this.logs.push(line));
    this.on('event', (event) => this.events.push(event));
    this.on('point', (point) => this.points.push(point));
    this.on('held', ({ who, point }) => this.#held.get(who)(point));
    this.on('reply', (reply) => this.#replies.get(reply.id)(reply));
    this.child.on('close', () => {
      const error = { name: 'Killed', message: `The replica ended. ${this.stderr}` };
      for (const answer of this.#replies.values()) answer({ error });
    });
  }

  get isAlive() {
    return alive.has(this);
  }

  /** Runs a command of the worker, and gives `{ value }` or `{ error }`. */
  attempt(command, ...args) {
    const id = ++this.#lastId;
    return new Promise((answer) => {
      this.#replies.set(id, answer);
      this.child.send({ id, command, args }, (error) => error && answer({ error }));
    }).finally(() => this.#replies.delete(id));
  }

  async call(command, ...args) {
    const { value, error } = await this.attempt(command, ...args);
    if (error) throw Object.assign(new Error(), error);
    return value;
  }

  /** Holds a requester's run at a `point`, or after `skip` points. Resolves once it is there. */
  hold(who, trap) {
    void this.attempt('trap', who, trap);
    return new Promise((reached) => this.#held.set(who, reached));
  }

  /** Lets a held run go on, after SIGCONT in case its trap had `stop`. */
  release(who) {
    this.child.kill('SIGCONT');
    return this.call('release', who);
  }

  async kill() {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
