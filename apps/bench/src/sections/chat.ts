import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { interleave, median, repeat } from '../harness/measure.js';
import { fieldOf } from '../harness/race.js';
import { spawn, stopAll, type Remote } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import type { Turn } from '../model/scenario.js';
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

interface Server {
  readonly process: Remote<typeof ChatWorker>;
  readonly url: string;
}

/** Starts a new chat, and gives its id. */
async function send(url: string, turn: Turn): Promise<string> {
  const id = randomUUID();
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: turn.prompt }] }];
  const response = await fetch(`${url}/api/chat`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id, trigger: 'submit-message', messages }),
  });
  await readAnswer(response, turn);
  return id;
}

/** Checks that the whole answer and every call's result arrive. */
async function readAnswer(response: Response, { replies }: Turn): Promise<void> {
  const chunks = (await response.text())
    .split('\n\n')
    .filter((event) => event.startsWith('data: {'))
    .map((event) => JSON.parse(event.slice('data: '.length)) as { type: string; delta?: string });
  assert.equal(chunks.map(({ delta }) => delta ?? '').join(''), replies.at(-1)!.text);
  const results = chunks.filter(({ type }) => type === 'tool-output-available');
  assert.equal(results.length, replies.flatMap(({ calls }) => calls).length);
}

/** The serving process's CPU milliseconds: Toolgate's message, the AI SDK's, a rejoin, a history. */
async function measure(shape: Shape, gapMs: number, batch: number): Promise<number[]> {
  const modelUrl = await fieldOf([]).server.play(shape, { chunkGapMs: gapMs });
  const { turn } = fixtureOf(shape, modelUrl);
  const servers: Server[] = [];
  for (const route of ['toolgate', 'ai-sdk'] as const) {
    const process = spawn<typeof ChatWorker>('workers/chat.js');
    const url = await process.open(route, shape, modelUrl);
    await repeat(batch * 8, () => send(url, turn), 4);
    servers.push({ process, url });
  }
  const ours = servers[0]!;
  const stored = `${ours.url}/api/chat/${await send(ours.url, turn)}`;
  const readBack = [
    async () => readAnswer(await fetch(`${stored}/stream`), turn),
    async () => assert.match(await (await fetch(stored)).text(), /"assistant"/),
  ];
  for (const work of readBack) await repeat(batch * 8, work, 4);
  const subjects = [
    ...servers.map(({ process, url }) => ({ process, work: () => send(url, turn) })),
    ...readBack.map((work) => ({ process: ours.process, work })),
  ];
  const batches = await interleave(subjects, async ({ process, work }) => {
    const before = await process.cpuSoFar();
    await repeat(batch, work);
    return ((await process.cpuSoFar()) - before) / batch / 1000;
  });
  await stopAll();
  return batches.map(median);
}

/** Toolgate's route also stores the run, its evidence and the conversation. The other stores nothing. */
export async function chat(): Promise<void> {
  const rows: [name: string, ...costs: number[]][] = [];
  for (const { name, shape, gapMs, batch } of HEATS)
    rows.push([name, ...(await measure(shape, gapMs, batch))]);
  table(['CPU ms', '`toolgate/chat`', 'AI SDK', 'rejoining', 'history'], rows);
  for (const [name, ours, theirs] of rows)
    target(`CPU over the AI SDK's, ${name}`, ours! / theirs!, { most: 0.5 });
}
