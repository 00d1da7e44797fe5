import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { interleave, median, repeat } from '../harness/measure.js';
import { fieldOf } from '../harness/race.js';
import { spawn, stopAll } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import { M, S, type Shape } from '../model/synthetic.js';
import { fixtureOf } from '../toolgate/fixture.js';
import type * as ChatWorker from '../workers/chat.js';

/** `gapMs` is between the model's chunks, and `batch` is a number of messages. */
const HEATS = [
  { name: 'one call, 10 words', shape: S, gapMs: 0, batch: 100 },
  { name: 'one call, 300 words 1 ms apart', shape: { ...S, answerWords: 300 }, gapMs: 1, batch: 3 },
  { name: 'one call, 1,000 words at once', shape: { ...S, answerWords: 1000 }, gapMs: 0, batch: 8 },
  { name: '20 tools, 10 calls, 10 words', shape: M, gapMs: 0, batch: 15 },
];

/** Starts a new chat, and checks that the whole answer and every call's result arrive. */
async function send(url: string, { prompt, replies }: ReturnType<typeof fixtureOf>['turn']) {
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: prompt }] }];
  const response = await fetch(`${url}/api/chat`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id: randomUUID(), trigger: 'submit-message', messages }),
  });
  const chunks = (await response.text())
    .split('\n\n')
    .filter((event) => event.startsWith('data: {'))
    .map((event) => JSON.parse(event.slice('data: '.length)) as { type: string; delta?: string });
  assert.equal(chunks.map(({ delta }) => delta ?? '').join(''), replies.at(-1)!.text);
  const results = chunks.filter(({ type }) => type === 'tool-output-available');
  assert.equal(results.length, replies.flatMap(({ calls }) => calls).length);
}

/** The serving process's CPU milliseconds for one message: Toolgate's, then the AI SDK's. */
async function measure(shape: Shape, gapMs: number, batch: number): Promise<number[]> {
  const modelUrl = await fieldOf([]).server.play(shape, { chunkGapMs: gapMs });
  const { turn } = fixtureOf(shape, modelUrl);
  const servers = [];
  for (const route of ['toolgate', 'ai-sdk'] as const) {
    const process = spawn<typeof ChatWorker>('workers/chat.js');
    const url = await process.open(route, shape, modelUrl);
    await repeat(batch * 8, () => send(url, turn), 4);
    servers.push({ process, url });
  }
  const batches = await interleave(servers, async ({ process, url }) => {
    const before = await process.cpuSoFar();
    await repeat(batch, () => send(url, turn));
    return ((await process.cpuSoFar()) - before) / batch / 1000;
  });
  await stopAll();
  return batches.map(median);
}

/** Toolgate's route also stores the run, its evidence and the conversation. The other stores nothing. */
export async function chat(): Promise<void> {
  const rows: [name: string, ours: number, theirs: number][] = [];
  for (const { name, shape, gapMs, batch } of HEATS) {
    const [ours, theirs] = await measure(shape, gapMs, batch);
    rows.push([name, ours!, theirs!]);
  }
  table(['CPU ms per message', '`toolgate/chat`', '`toUIMessageStreamResponse`'], rows);
  for (const [name, ours, theirs] of rows)
    target(`CPU over the AI SDK's, ${name}`, ours / theirs, { most: 0.5 });
}
