// The official MCP conformance suite's scenarios for what Toolgate offers: tools, over HTTP.
// The two on keeping a schema verbatim are left out, since Toolgate rewrites schemas. No revision
// requires them.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { build } from 'esbuild';
import { defineTool, ToolResult } from 'toolgate';
import { shop } from '../mcp/shop-app.js';
import { allowAll, ann, AUTO } from '../support/desk.js';
import { freePort } from '../support/server-process.js';

jest.setTimeout(120_000);

const [OLD, NEW] = ['2025-11-25', '2026-07-28'];
/** Checks, in scenarios that otherwise apply, of what Toolgate does not offer. */
const UNMET = {
  // These need a tool that asks its client for something, or logs to it.
  'server-stateless': [
    'sep-2575-server-rejects-undeclared-capability',
    'sep-2575-missing-capability-http-400',
    'sep-2575-http-server-no-independent-requests-on-stream',
    'sep-2575-server-no-log-without-loglevel',
  ],
  caching: ['prompts', 'resources', 'resources-templates'].map(
    (kind) => `sep-2549-${kind}-list-caching-hints`,
  ),
};

const node =
  parseInt(process.versions.node) >= 22 ? process.execPath : process.env.TOOLGATE_NEWER_NODE;
const SUITE = ['--import', './test/conformance/loopback.mjs', 'node_modules/.bin/conformance'];
let folder;

beforeAll(async () => {
  if (!node) throw new Error('The suite needs Node 22 or later. Name one in TOOLGATE_NEWER_NODE.');
  mkdirSync('node_modules/.cache', { recursive: true });
  folder = mkdtempSync(resolve('node_modules/.cache/toolgate-conformance-'));
  await build({
    entryPoints: ['test/conformance/client.ts'],
    outfile: join(folder, 'client.mjs'),
    bundle: true,
    format: 'esm',
    platform: 'node',
    conditions: ['toolgate-source'],
    plugins: [
      {
        name: 'installed packages',
        setup: (bundler) =>
          bundler.onResolve({ filter: /^[@\w]/ }, ({ path, kind }) =>
            kind === 'entry-point' || path.startsWith('toolgate') ? undefined : { external: true },
          ),
      },
    ],
  });
});
afterAll(() => folder && rmSync(folder, { recursive: true }));

/** Runs a scenario. Some check must pass, and only those in `UNMET` may fail or warn. */
async function expectToPass(side: string[], scenario, version) {
  const unmet = UNMET[scenario] ?? [];
  const results = mkdtempSync(join(folder, 'results-'));
  const options = ['--scenario', scenario, '--spec-version', version, '--output-dir', results];
  const args = [...SUITE, ...side, ...options];
  const output = await new Promise((done) =>
    execFile(node, args, (_, stdout, stderr) => done(stdout + stderr)),
  );
  const file = readdirSync(results, { recursive: true }).find((name) =>
    name.endsWith('checks.json'),
  );
  if (!file) throw new Error(output);
  const checks = JSON.parse(readFileSync(join(results, file), 'utf8'));
  const bad = checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING');
  const unexpected = bad.filter(({ id }) => !unmet.includes(id));
  expect(unexpected.map(({ id, errorMessage }) => `${id}: ${errorMessage}`)).toEqual([]);
  expect(new Set(bad.map(({ id }) => id))).toEqual(new Set(unmet));
  expect(checks.map(({ status }) => status)).toContain('SUCCESS');
}

const tool = (name, execute) =>
  defineTool({
    name,
    description: 'A tool that the suite asks for',
    inputType: { type: 'object', properties: {} },
    sideEffectLevel: 'READ_ONLY',
    security: AUTO,
    execute,
  });

describe.each(['express', 'fastify'])('the server on %s', (platform) => {
  test.each([
    ['server-initialize', OLD],
    ['ping', OLD],
    ['server-stateless', NEW],
    ['server-sse-multiple-streams', NEW],
    ['http-header-validation', NEW],
    ['caching', NEW],
    ...[OLD, NEW].flatMap((version) => [
      ['tools-list', version],
      ['tools-call-simple-text', version],
      ['tools-call-error', version],
      ['dns-rebinding-protection', version],
    ]),
  ])('%s (%s)', async (scenario, version) => {
    const tools = [
      tool('test_simple_text', () => 'This is a simple text response for testing.'),
      tool('test_error_handling', () => ToolResult.PermanentFailure('It failed on purpose.')),
    ];
    const names = ['test_simple_text', 'test_error_handling'];
    const port = await freePort();
    const { url } = await shop({
      platform,
      port,
      tools,
      policy: allowAll({ allowedTools: names }),
      principal: () => ann,
      mcp: { tools: names, guards: [], allowedOrigins: [`http://127.0.0.1:${port}`] },
    });
    await expectToPass(['server', '--url', url], scenario, version);
  });
});

describe('the client', () => {
  test.each([
    ['initialize', OLD],
    ['sse-retry', OLD],
    ['tools_call', OLD],
    ['tools_call', NEW],
    ['request-metadata', NEW],
    ['http-standard-headers', NEW],
    ['http-custom-headers', NEW],
    ['http-invalid-tool-headers', NEW],
    ['json-schema-ref-no-deref', NEW],
  ])('%s (%s)', (scenario, version) => {
    const command = `"${process.execPath}" "${join(folder, 'client.mjs')}"`;
    return expectToPass(['client', '--command', command], scenario, version);
  });
});
