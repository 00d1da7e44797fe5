import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { median, repeat } from '../harness/measure.js';
import { fieldOf } from '../harness/race.js';
import { spawn } from '../harness/remote.js';
import { table } from '../harness/report.js';
import { scratchFile } from '../harness/scratch.js';
import { LARGE, SMALL, type Shape } from '../model/synthetic.js';
import { CUSTOMER, SECRET, type Variant } from '../toolgate/application.js';
import { fixtureOf } from '../toolgate/fixture.js';
import type * as McpClient from '../workers/mcp-client.js';
import type * as Service from '../workers/service.js';

/** Elapsed milliseconds, and the CPU milliseconds of the process that serves, by feature. */
type Timings = Map<string, [elapsed: number, cpu: number | '']>;

interface Meter {
  cpuSoFar(): Promise<number>;
}

async function startService(shape: Shape, modelUrl: string, variant: Variant) {
  const meter = spawn<typeof Service>('workers/service.js');
  const url = await meter.open(shape, modelUrl, variant);
  const send = async (path: string, init: RequestInit) => {
    const response = await fetch(`${url}/${path}`, init);
    const text = await response.text();
    assert(response.ok, `${path} answered ${response.status}.`);
    return text;
  };
  const get = (path: string, authorization = 'manager') =>
    send(path, { headers: { authorization } });
  const post = (path: string, body = {}, authorization = 'customer') =>
    send(path, {
      method: 'POST',
      body: JSON.stringify(body),
      headers: {
        authorization,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      },
    });
  return { meter, url, get, post };
}

function command(...args: string[]) {
  const env = { TOOLGATE_SECRET: SECRET };
  const program = ['dist/apps/cli/src/main.js', ...args];
  return promisify(execFile)(process.execPath, program, { env, maxBuffer: 2 ** 30 });
}

async function measure(shape: Shape, runs: number): Promise<Timings> {
  const timings: Timings = new Map();
  /** Does the work `times` to warm up, unless it is a command, and `times` more for the figures. */
  async function time(name: string, times: number, work: () => Promise<unknown>, meter?: Meter) {
    if (meter) await repeat(times, work);
    const cpuBefore = (await meter?.cpuSoFar()) ?? 0;
    const elapsed: number[] = [];
    await repeat(times, async () => {
      const startedAt = performance.now();
      await work();
      elapsed.push(performance.now() - startedAt);
    });
    const cpu = meter ? ((await meter.cpuSoFar()) - cpuBefore) / times / 1000 : '';
    timings.set(name, [median(elapsed), cpu]);
  }

  const modelUrl = await fieldOf([]).server.play(shape);
  const { setup, call } = fixtureOf(shape, modelUrl);
  const sqlite = scratchFile('desk.db');
  const { meter, url, get, post } = await startService(shape, modelUrl, { sqlite });

  await time('a route without Toolgate', 200, () => get('ping'), meter);
  await time('a route that runs the loop', runs / 2, () => post('ask'), meter);
  const { items } = JSON.parse(await get('toolgate/api/runs')) as {
    items: [{ workflowRunId: string }];
  };
  const runId = items[0].workflowRunId;
  await time('console: the page', 50, () => get('toolgate'), meter);
  await time('console: list runs', 50, () => get('toolgate/api/runs'), meter);
  const search = `toolgate/api/runs?toolName=${call.name}&principalId=${CUSTOMER.id}`;
  await time('console: search', 50, () => get(search), meter);
  await time('console: one run', 30, () => get(`toolgate/api/runs/${runId}`), meter);
  await time('console: its content', 30, () => get(`toolgate/api/runs/${runId}/content`), meter);
  await time('console: attention', 30, () => get('toolgate/api/attention'), meter);
  await time('console: usage', 30, () => get('toolgate/api/usage?by=day'), meter);
  await time('console: replay all', 2, () => post('toolgate/api/replay', {}, 'manager'), meter);
  await time('console: a result', 30, () => get(`toolgate/api/runs/${runId}/result`, ''), meter);
  await time('console: the catalogue', 30, () => get('toolgate/api/catalogue'), meter);
  await time('console: all evidence', 3, () => get('toolgate/api/evidence'), meter);

  const store = ['--sqlite', sqlite];
  let exported = '';
  await time('command: `--help`', 3, () => command('--help'));
  await time('command: `runs show`', 3, () => command('runs', 'show', runId, ...store));
  const tenant = ['--tenant', CUSTOMER.tenantId, ...store];
  await time('command: `runs list`', 3, () =>
    command('runs', 'list', '--tool', call.name, ...tenant),
  );
  await time('command: `usage`', 3, () => command('usage', '--by', 'day', ...tenant));
  await time('command: `evidence export`', 3, () =>
    command('evidence', 'export', '--out', (exported = scratchFile('evidence.jsonl')), ...store),
  );
  const key = scratchFile('key.pem');
  await writeFile(key, (await command('evidence', 'key', ...store)).stdout);
  await time('command: `evidence verify`', 3, () =>
    command('evidence', 'verify', exported, '--key', key),
  );

  const mcp = async (method: string, params: object) =>
    assert.doesNotMatch(
      await post('mcp', { jsonrpc: '2.0', id: 1, method, params }),
      /"error":|"isError":true/,
    );
  const mcpCall = { name: call.name, arguments: JSON.parse(call.arguments) as unknown };
  await time('MCP server: `tools/list`', 150, () => mcp('tools/list', {}), meter);
  await time('MCP server: `tools/call`', 150, () => mcp('tools/call', mcpCall), meter);
  const client = spawn<typeof McpClient>('workers/mcp-client.js');
  await client.open(
    `${url}/mcp`,
    setup.scenario.tools.map(({ name }) => name),
  );
  await time('MCP client: one call', 150, () => client.execute(call), client);

  const waiting = { tools: 'approved write', sqlite: scratchFile('inbox.db') } as const;
  const desk = await startService(shape, modelUrl, waiting);
  const approvalIds: string[] = [];
  const suspend = async () => {
    const { approvals } = JSON.parse(await desk.post('ask')) as {
      approvals: [{ approvalId: string }];
    };
    approvalIds.push(approvals[0].approvalId);
  };
  const approve = () =>
    desk.post(`toolgate/api/approvals/${approvalIds.pop()}/approve`, {}, 'manager');
  await time('a route that suspends', runs / 2, suspend, desk.meter);
  await time('console: the inbox', 30, () => desk.get('toolgate/api/approvals'), desk.meter);
  await time('command: `approvals list`', 3, () =>
    command('approvals', 'list', '--sqlite', waiting.sqlite),
  );
  await time('console: approve', 40, approve, desk.meter);
  return timings;
}

/** Everything that is reached over HTTP or from a shell. */
export async function routes(): Promise<void> {
  const small = await measure(SMALL, 1000);
  const large = await measure(LARGE, 200);
  table(
    ['Milliseconds', 'small, elapsed', 'small, CPU', 'large, elapsed', 'large, CPU'],
    [...small].map(([name, timing]) => [name, ...timing, ...large.get(name)!]),
  );
}
