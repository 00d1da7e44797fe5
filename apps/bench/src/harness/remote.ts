import { fork } from 'node:child_process';
import { once } from 'node:events';

/** The exports of a module that runs in a process of its own. */
export type Remote<Module> = {
  [Name in keyof Module]: Module[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => Promise<Awaited<Result>>
    : never;
};

/** Set before a peer is loaded, so that nothing is traced or sent anywhere. */
const NO_TELEMETRY = {
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  LANGSMITH_TRACING_V2: 'false',
  LANGCHAIN_TRACING: 'false',
  LANGCHAIN_TRACING_V2: 'false',
  OTEL_SDK_DISABLED: 'true',
  DO_NOT_TRACK: '1',
};

const stops: (() => Promise<unknown>)[] = [];

/** Starts a process for a module. `path` is relative to `src`. */
export function spawn<Module>(path: string, env?: NodeJS.ProcessEnv): Remote<Module> {
  const { PATH, TMPDIR, TOOLGATE_CORPUS } = process.env;
  const module = new URL(`../${path}`, import.meta.url).href;
  const child = fork(new URL('host.js', import.meta.url), [module], {
    // No key or proxy of the caller's reaches a contender.
    env: { PATH, TMPDIR, TOOLGATE_CORPUS, NODE_ENV: 'production', ...NO_TELEMETRY, ...env },
    serialization: 'advanced',
    // V8 would shrink the heap of a process that waits for its turn, which a busy one never pays for.
    execArgv: [...process.execArgv, '--expose-gc', '--no-memory-reducer'],
  });
  const waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  let calls = 0;

  child.on('message', ({ id, value, error }: { id: number; value: unknown; error?: string }) => {
    if (error) waiting.get(id)!.reject(new Error(`${path} failed: ${error}`));
    else waiting.get(id)!.resolve(value);
    waiting.delete(id);
  });
  const exited = once(child, 'exit').then(() => {
    for (const call of waiting.values()) call.reject(new Error(`${path} ended early.`));
  });
  stops.push(() => (child.connected && child.disconnect(), exited));

  const caller =
    (name: string) =>
    (...args: unknown[]) =>
      new Promise((resolve, reject) => {
        waiting.set(++calls, { resolve, reject });
        child.send({ id: calls, name, args });
      });
  return new Proxy({} as Remote<Module>, {
    get: (_, name: string) => (name === 'then' ? undefined : caller(name)),
  });
}

/** Ends every process that `spawn` has started. */
export async function stopAll(): Promise<void> {
  await Promise.all(stops.splice(0).map((stop) => stop()));
}
