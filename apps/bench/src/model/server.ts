// The scripted model. It refuses a request that lacks a tool, a message or a byte of a result.
import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { resultText, type Reply, type Turn } from './scenario.js';
import { frame, WIRES, type RequestBody } from './wire.js';
import { scenarioOf, type Workload } from './workload.js';

let bytesReceived = 0;
let thinkMs: readonly [least: number, most: number] | undefined;
let gate: { arrive(): void; opened: Promise<void>; open(): void } | undefined;

/** A conversation's first prompt may end with its number, which seeds how long each reply takes. */
const SERIAL = / #\d+$/;

/** A random number of a range that is the same for the same seed, and so for every contender. */
function drawn([least, most]: readonly [number, number], seed: string): number {
  return least + (hash('sha1', seed, 'buffer').readUInt32BE() / 2 ** 32) * (most - least);
}

/** What the model must have heard, and its reply to each length of that list. */
function scriptOf(turns: readonly Turn[]) {
  const heard: string[] = [];
  const replies = new Map<number, Reply>();
  for (const turn of turns) {
    heard.push(turn.prompt);
    for (const reply of turn.replies) {
      replies.set(heard.length, reply);
      heard.push(...reply.calls.map(resultText));
    }
  }
  return { heard, replies };
}

/** How the model behaves. By default it answers at once, without TLS. */
export interface Manner {
  /** The time between the chunks of a stream. */
  readonly chunkGapMs?: number;
  readonly tls?: { readonly key: string; readonly cert: string };
}

/** Plays a scenario, and gives its address. */
export async function play(workload: Workload, manner: Manner = {}): Promise<string> {
  const { chunkGapMs = 0, tls } = manner;
  thinkMs = undefined;
  const { tools, conversations } = scenarioOf(workload);
  const scripts = conversations.map(scriptOf);

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const bytes = await buffer(request);
    bytesReceived += bytes.length;
    const wire = WIRES[request.url!.split('/').at(-1)!]!;
    const body = JSON.parse(bytes.toString()) as RequestBody;
    const heard = wire.heard(body);
    const serial = SERIAL.exec(heard[0]!);
    if (serial) heard[0] = heard[0]!.slice(0, serial.index);
    const script = scripts[Number.parseInt(heard[0]!.slice(1))]!;
    assert.equal(body.tools?.length ?? 0, tools.length, 'Every tool must be offered.');
    assert.deepEqual(heard, script.heard.slice(0, heard.length));
    const reply = script.replies.get(heard.length)!;

    if (gate && reply.calls.length === 0) {
      gate.arrive();
      await gate.opened;
    }
    if (thinkMs) await setTimeout(drawn(thinkMs, `${serial?.[0]} ${heard.length}`));
    if (!body.stream) {
      response.setHeader('content-type', 'application/json').end(JSON.stringify(wire.whole(reply)));
      return;
    }
    response.setHeader('content-type', 'text/event-stream');
    for (const [index, event] of wire.events(reply, reply.text.split(/(?= )/)).entries()) {
      if (chunkGapMs > 0 && index > 2) await setTimeout(chunkGapMs);
      response.write(frame(event));
    }
    response.end();
  }

  const options = { keepAliveTimeout: 600_000 };
  const server = tls ? createTlsServer({ ...options, ...tls }) : createServer(options);
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    answer(request, response).catch((error: Error) => {
      console.error(error.message.slice(0, 2000));
      response.writeHead(400).end();
    });
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening');
  return `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** From now until the next scenario, each reply takes a random time in this range. */
export function slowDown(range: typeof thinkMs): void {
  thinkMs = range;
}

/** The bytes of all request bodies since the last call. */
export function takeBytesReceived(): number {
  const bytes = bytesReceived;
  bytesReceived = 0;
  return bytes;
}

/** Holds back final answers, and resolves once `count` operations are waiting for theirs. */
export function hold(count: number): Promise<void> {
  return new Promise((resolve) => {
    let open!: () => void;
    const opened = new Promise<void>((done) => (open = done));
    gate = { opened, open, arrive: () => (--count === 0 ? resolve() : undefined) };
  });
}

export function release(): void {
  gate?.open();
  gate = undefined;
}
