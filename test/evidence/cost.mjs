// Prints the CPU that evidence and idle telemetry cost. Run `npm run build` first.
import { sqliteStore } from 'toolgate/sqlite';
import {
  createToolgate,
  defineTool,
  PolicyConfiguration,
  verifyEvidence,
} from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { observe } from '../../dist/esm/core/src/telemetry/spans.js';

const RUNS = 5000;
const SPANS = 1_000_000;

async function measure(name, count, work) {
  const before = process.cpuUsage();
  const result = await work();
  const { user, system } = process.cpuUsage(before);
  console.log(`${name}: ${((user + system) / count).toFixed(2)} µs`);
  return result;
}

const model = new FakeModel().otherwise(({ messages }) => {
  model.requests.length = 0;
  return messages.at(-1).role === 'tool' ? 'Done' : { calls: [{ name: 'read' }] };
});
const read = { name: 'read', description: 'Read', inputType: { type: 'object' }, execute: () => 1 };
const toolgate = await createToolgate({
  providers: { model },
  policy: PolicyConfiguration.preview(),
  store: sqliteStore({ path: ':memory:' }),
  tools: [defineTool({ ...read, sideEffectLevel: 'READ_ONLY' })],
});
const { evidence } = toolgate;
const operation = toolgate.operation({ name: 'operation', model: 'm', tools: ['read'] });

await measure('run', RUNS, async () => {
  for (let run = 0; run < RUNS; run++) await operation('Help');
});
await measure('checkpoint, per run', RUNS, () => evidence.checkpoint());
const lines = await measure('export, per run', RUNS, () => evidence.export().toArray());
const publicKey = await evidence.publicKey();
const report = await measure('verify, per run', RUNS, () => verifyEvidence(lines, { publicKey }));
if (!report.ok) throw new Error(report.problems[0].message);
await measure('span without an SDK', SPANS, () => {
  const done = Promise.resolve();
  for (let span = 0; span < SPANS; span++) void observe({ kind: 'chat', subject: 'm' }, () => done);
});
await toolgate.close();
