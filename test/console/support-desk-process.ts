import { mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, afterEach } from '@jest/globals';
import { build } from 'esbuild';
import ts from 'typescript';
import { freePort, ServerProcess } from '../support/server-process.js';

const root = mkdtempSync(join(tmpdir(), 'toolgate-desk-'));
const servers: ServerProcess[] = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.end('SIGKILL'))));
afterAll(() => rmSync(root, { recursive: true, force: true }));

const compilerOptions = {
  target: 'ES2023',
  module: 'ESNext',
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
};

/** Bundles the app from source, so that the test needs no build and cannot run a stale one. */
async function bundle(): Promise<string> {
  const outfile = join(root, 'main.mjs');
  symlinkSync(resolve('node_modules'), join(root, 'node_modules'));
  await build({
    entryPoints: ['apps/support-desk/src/main.ts'],
    outfile,
    bundle: true,
    keepNames: true,
    platform: 'node',
    format: 'esm',
    conditions: ['toolgate-source'],
    plugins: [
      {
        name: 'nest',
        setup(bundler) {
          bundler.onResolve({ filter: /^[@a-z]/ }, ({ path }) =>
            path.startsWith('toolgate') ? undefined : { external: true },
          );
          // esbuild emits no decorator metadata.
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
            const source = readFileSync(path, 'utf8');
            if (!/^\s*@\w/m.test(source)) return undefined;
            return { contents: ts.transpileModule(source, { compilerOptions }).outputText };
          });
        },
      },
    ],
  });
  return outfile;
}

let bundled: Promise<string> | undefined;

/** Starts the support desk with its own data, and with no environment but `env`. */
export async function startSupportDesk(env = {}) {
  const port = await freePort();
  const server = new ServerProcess(
    process.execPath,
    [await (bundled ??= bundle())],
    /The support desk is at/,
    {
      cwd: mkdtempSync(join(root, 'data-')),
      env: { PORT: String(port), ...env },
    },
  );
  servers.push(server);
  await server.start();
  return { url: `http://127.0.0.1:${port}`, server };
}
