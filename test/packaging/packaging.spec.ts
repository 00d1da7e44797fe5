import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { existsSync } from 'node:fs';
import { copyFile, mkdtemp, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import ts from 'typescript';
import { WireServer } from '../support/wire-server.js';
import { installPackageManagers, PACKAGE_MANAGERS } from './package-managers.js';
import { quickStart, runQuickStart } from './quick-start.js';
import { manifest, readJson, root, Workspace } from './workspace.js';

jest.setTimeout(1_200_000);

const REPORT_FLAGS = { nest11: ['--json'], nest12: ['--reporter', 'json'] };

const workspace = new Workspace();
const run = workspace.run.bind(workspace);
const tool = (name) => join(root, 'node_modules/.bin', name);
let wire: WireServer;

beforeAll(async () => {
  wire = await WireServer.start();
  Object.assign(workspace.env, { OPENAI_BASE_URL: `${wire.url}/v1`, OPENAI_API_KEY: 'test' });
  await workspace.open();
});
afterAll(() => Promise.all([workspace.close(), wire.close()]));

describe('the tarball', () => {
  test('passes publint', async () => {
    expect(await run(root, tool('publint'), 'run', workspace.tarball, '--strict')).toContain(
      'All good',
    );
  });

  test('has types that resolve in every mode', async () => {
    expect(await run(root, tool('attw'), workspace.tarball)).toContain('No problems found');
  });

  test('holds no tests, sources or example apps', async () => {
    const files = (await run(root, 'tar', '-tzf', workspace.tarball)).trim().split('\n');
    const wanted =
      /^package\/(dist\/(esm|cjs|apps\/cli)\/|docs\/|\w+\.md$|LICENSE$|package\.json$)/;
    expect(files.filter((file) => !wanted.test(file) || file.includes('.spec.'))).toEqual([]);
  });
});

describe('installed alone', () => {
  let app;
  beforeAll(async () => {
    app = await workspace.install('bare', ['bare']);
  });

  test('brings no optional peer with it', async () => {
    const { packages } = readJson(app, 'package-lock.json');
    const names = Object.keys(packages).map((path) => path.split('node_modules/').at(-1));
    const unasked =
      /^(@nestjs|@modelcontextprotocol|@ai-sdk|@anthropic-ai)\/|^(openai|pg|bullmq|ioredis)$/;
    expect(names).toContain('toolgate');
    expect(names.filter((name) => unasked.test(name))).toEqual([]);
  });

  test.each([
    ['mts', 'mjs', ['--module', 'nodenext']],
    ['cts', 'cjs', ['--module', 'node16']],
    [
      'cts',
      'cjs',
      ['--module', 'commonjs', '--moduleResolution', 'node10', '--ignoreDeprecations', '6.0'],
    ],
  ])(
    'compiles a .%s file to .%s with library checks on, and runs it: %j',
    async (from, to, format) => {
      await copyFile(join(app, 'standalone.ts'), join(app, `main.${from}`));
      const flags =
        '--strict --target es2022 --types node --experimentalDecorators --emitDecoratorMetadata';
      await run(app, tool('tsc'), `main.${from}`, ...format, ...flags.split(' '));
      expect(await run(app, 'node', `main.${to}`)).toBe('It is 42.\n');
    },
  );

  test('mixes its two builds in one process', async () => {
    expect(await run(app, 'node', 'both-builds.js')).toBe('5 for ann\n5 for ann\n');
  });

  test('imports only Node, its dependencies and its peers', async () => {
    const dist = join(app, 'node_modules/toolgate/dist');
    const declared = { toolgate: '', ...manifest.dependencies, ...manifest.peerDependencies };
    const undeclared = [];
    for (const file of await readdir(dist, { recursive: true })) {
      if (!/\.[jt]s$/.test(file)) continue;
      const { importedFiles } = ts.preProcessFile(
        await readFile(join(dist, file), 'utf8'),
        true,
        true,
      );
      for (const { fileName } of importedFiles) {
        const [name] = /^(?!node:)(@[\w-]+\/)?\w[\w.-]*/.exec(fileName) ?? [];
        if (name && !(name in declared)) undeclared.push(`${file}: ${name}`);
      }
    }
    expect(undeclared).toEqual([]);
  });

  test("says so when SQLite's install script has not run", async () => {
    const build = join(app, 'node_modules/better-sqlite3/build');
    await rename(build, `${build}-aside`);
    try {
      await expect(run(app, 'node', 'smoke.js')).rejects.toThrow('its install script did not run');
    } finally {
      await rename(`${build}-aside`, build);
    }
  });

  test.each(['require', 'import'])('loads its transactions by %s, with no ORM', async (load) => {
    const script = `(async () => console.log(typeof (await ${load}('toolgate/transactions')).pgTransactions))()`;
    expect(await run(app, 'node', '-e', script)).toBe('function\n');
  });

  test('has a command line', async () => {
    expect(await run(app, 'node_modules/.bin/toolgate', '--help')).toMatch(/usage/i);
  });

  describe.each(['require', 'import'])('names the missing peer after %s of', (load) => {
    test.each([
      ['toolgate', '@nestjs/'],
      ['toolgate/console', '@nestjs/'],
      ['toolgate/chat', '@nestjs/'],
      ['toolgate/openai', "'openai'"],
      ['toolgate/anthropic', '@anthropic-ai/sdk'],
      ['toolgate/bullmq', 'bullmq'],
      [
        'toolgate/mcp',
        '@modelcontextprotocol/client',
        ".mcpServer({ url: 'http://HOST/mcp' }).load('x')",
      ],
      [
        'toolgate/postgres',
        /\bpg\b/,
        ".postgresStore({ connectionString: 'postgres://HOST/x' }).open()",
      ],
    ])('%s', async (entry, peer, use = '') => {
      const script = `(async () => (await ${load}('${entry}'))${use.replace('HOST', new URL(wire.url).host)})().catch((e) => console.log(e.message))`;
      // The paths of the importing files, which may hold the name too, do not count.
      const [message] = (await run(app, 'node', '-e', script)).split(/Require stack|imported from/);
      expect(message).toMatch(peer);
    });
  });
});

describe('each package manager gives a working install', () => {
  // Yarn installs no peers by itself.
  const peers = Object.entries<string>(manifest.peerDependencies)
    .filter(([name]) => !manifest.peerDependenciesMeta[name]?.optional)
    .map(([name, range]) => `${name}@${range}`);
  let managers;
  beforeAll(async () => void (managers = await installPackageManagers(workspace)));

  test.each(Object.keys(PACKAGE_MANAGERS))('%s', async (name) => {
    const { files, runner } = PACKAGE_MANAGERS[name];
    const app = await mkdtemp(join(workspace.folder, 'app-'));
    for (const [file, content] of Object.entries({ 'package.json': {}, ...files })) {
      await writeFile(join(app, file), JSON.stringify(content));
    }
    await copyFile(join(root, 'test/packaging/apps/bare/smoke.js'), join(app, 'smoke.mjs'));
    const node = (...args) => workspace.runWith(managers.envOf(name), app, 'node', ...args);
    const manager = managers.programOf(name);
    await node(manager, 'add', `toolgate@file:${workspace.tarball}`, ...peers);
    const printed = await node(...(runner ? [manager, runner] : []), 'smoke.mjs');
    expect(printed).toBe(`${process.versions.node}\n`.repeat(2));
    expect(existsSync(join(app, '.toolgate/toolgate.db'))).toBe(true);
  });
});

describe.each([
  ['Nest 11 with CommonJS and Jest', 'nest11', 'tarball'],
  ['Nest 12 with ESM and Vitest', 'nest12', 'tarball'],
  ['Nest 12 from a git URL', 'nest12', 'git'],
])('%s', (_title, major, source) => {
  let app;
  beforeAll(async () => {
    const from = source === 'git' ? await workspace.gitUrl() : workspace.tarball;
    app = await workspace.install(`${major}-${source}`, ['nest', major], from);
    if (major === 'nest11') await dropImportExtensions(join(app, 'src'));
    await writeFile(join(app, 'src/quick-start.ts'), quickStart().source);
    await run(app, 'npm', 'run', 'build');
  });
  afterEach(() => wire.reset());

  test('takes a call through a guard, a pipe, an interceptor and request scope', async () => {
    wire.handler = ({ messages }) =>
      messages.at(-1).role === 'user'
        ? { calls: [{ name: 'refund', arguments: { orderId: 'o1', amount: { cents: 5 } } }] }
        : messages.at(-1).results[0].content;
    expect(JSON.parse(await run(app, 'node', 'dist/main.js'))).toEqual([
      { status: 201, body: 'Receipt: 5 on O1 for ann' },
      { status: 201, body: 'Receipt: 5 on O1 for cho' },
      { status: 403, body: expect.stringContaining('guard-denied') },
    ]);
    expect(wire.requests[0].tools[0].parameters).toMatchObject({
      properties: {
        orderId: { type: 'string', description: 'The order' },
        amount: { properties: { cents: { type: 'integer', minimum: 1 } } },
      },
    });
    expect(existsSync(join(app, '.toolgate/toolgate.db'))).toBe(true);
  });

  test("passes a test that uses the kit, in the app's own runner", async () => {
    await run(app, 'npm', 'test', '--', '--outputFile', 'report.json', ...REPORT_FLAGS[major]);
    expect(readJson(app, 'report.json')).toMatchObject({ numPassedTests: 1, success: true });
    expect(wire.requests).toEqual([]);
  });

  test("runs the README's quick start", async () => {
    const refund = { name: 'refund', arguments: { orderId: '42', amountCents: 500 } };
    wire.reply({ calls: [refund] }, 'Refunded.');
    expect(await runQuickStart(workspace, app)).toBe('Refunded.');
    expect(wire.requests.at(-1).messages).toMatchObject([
      { role: 'user', text: expect.stringContaining('42') },
      { role: 'assistant' },
      { results: [{ content: expect.stringContaining('"refunded":500') }] },
    ]);
  });

  test('shows its tools on the command line', async () => {
    const json = await run(
      app,
      'node_modules/.bin/toolgate',
      'tools',
      'dist/app.module.js',
      '--json',
    );
    expect(JSON.parse(json).tools).toMatchObject([{ name: 'refund', decision: 'ALLOW' }]);
  });

  if (major === 'nest11') {
    test('compiles under moduleResolution node10', async () => {
      const flags = ['--module', 'commonjs', '--moduleResolution', 'node10', '--outDir', 'node10'];
      await run(app, 'npm', 'run', 'build', '--', ...flags);
      expect(existsSync(join(app, 'node10/main.js'))).toBe(true);
    });
  }
});

/** CommonJS apps write their imports so, and their Jest finds them no other way. */
async function dropImportExtensions(folder) {
  for (const name of await readdir(folder)) {
    const source = await readFile(join(folder, name), 'utf8');
    await writeFile(join(folder, name), source.replaceAll(".js';", "';"));
  }
}
