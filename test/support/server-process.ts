import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { delimiter, join } from 'node:path';

/** The first folder on the PATH, or among `others`, that has all of these programs. */
export function folderWith(programs: string[], others: string[] = []): string | undefined {
  return [...(process.env.PATH ?? '').split(delimiter), ...others].find((folder) =>
    programs.every((program) => existsSync(join(folder, program))),
  );
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A server that a test can start and stop, and that does not outlive the test's process. */
export class ServerProcess {
  /** Gets all that the server writes. */
  onOutput?: (text: string) => void;
  #running: { kill(signal: NodeJS.Signals): void; exited: Promise<unknown> } | undefined;

  constructor(
    private readonly command: string,
    private readonly args: string[],
    /** What the server logs once it accepts connections. */
    private readonly ready: RegExp,
    private readonly options: SpawnOptions = {},
  ) {}

  async start(): Promise<void> {
    if (this.#running) return;
    const child = spawn(this.command, this.args, { ...this.options, stdio: 'pipe' });
    await once(child, 'spawn');
    // Its input closes when this process ends, however that happens.
    const watchdog = spawn('sh', ['-c', 'read _; kill -INT "$0"', String(child.pid)]);
    const exited = once(child, 'close').finally(() => {
      watchdog.kill('SIGKILL');
      this.#running = undefined;
    });
    this.#running = { kill: (signal) => child.kill(signal), exited };

    let log = '';
    await new Promise<void>((resolve, reject) => {
      const collect = (chunk: Buffer) => {
        this.onOutput?.(chunk.toString());
        log = (log + chunk.toString()).slice(-4000);
        if (this.ready.test(log)) resolve();
      };
      child.stdout.on('data', collect);
      child.stderr.on('data', collect);
      exited.then(() => reject(new Error(`${this.command} did not start:\n${log}`)), reject);
    });
  }

  async end(signal: NodeJS.Signals): Promise<void> {
    this.#running?.kill(signal);
    await this.#running?.exited;
  }
}

/** A private server on loopback. It keeps its port and its data until `stop`. */
export interface TestServer {
  readonly port: number;
  /** Ends the server without a clean shutdown. It stays down until `start`. */
  crash(): Promise<void>;
  /** Brings the server back after `crash`. */
  start(): Promise<void>;
  /** Shuts down cleanly, dropping every connection, and starts again. */
  restart(): Promise<void>;
  /** Ends the server and deletes its data. */
  stop(): Promise<void>;
}

export function controls(
  server: ServerProcess,
  crashSignal: NodeJS.Signals,
  removeData: () => Promise<void>,
): Omit<TestServer, 'port'> {
  return {
    crash: () => server.end(crashSignal),
    start: () => server.start(),
    restart: () => server.end('SIGINT').then(() => server.start()),
    stop: () => server.end(crashSignal).then(removeData),
  };
}
