import { expect, jest, test } from '@jest/globals';
import { Body, ConsoleLogger, Controller, Post } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  AiService,
  AiTool,
  ask,
  Operation,
  PolicyConfiguration,
  PolicyDecision,
  Toolgate,
  ToolgateModule,
} from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { WIRE_APIS, WireServer } from '../support/wire-server.js';
import { startTelemetry } from './telemetry-sdk.js';

const CANARY = 'canary7f3a9c';
const inputType = { type: 'object', properties: { note: { type: 'string' } }, required: ['note'] };
const security = { permission: 'p', risk: 'LOW', approval: 'AUTO' };
const tool = { description: 'A tool', inputType, trust: 'trusted', ...security };
/** Each scenario is played three times. */
const replayed = { ...tool, repeats: 'allow' };

function act({ note }) {
  if (note.startsWith('throw'))
    throw Object.assign(new Error(CANARY), { name: `No ${CANARY}`, detail: CANARY });
  return { secret: `result ${CANARY}` };
}

class Tools {
  @AiTool({ ...tool, sideEffectLevel: 'READ_ONLY' })
  read(input) {
    return act(input);
  }
  @AiTool({ ...replayed, sideEffectLevel: 'WRITE' })
  write(input) {
    return act(input);
  }
  @AiTool({ ...replayed, approval: 'HUMAN_REQUIRED' })
  gated(input) {
    return act(input);
  }
}

@AiService({ system: `system ${CANARY}` })
class Assistant {
  @Operation({ model: 'm', tools: ['read', 'write', 'gated'] })
  resolve(text) {
    return ask(text, { attributes: { text }, conversationId: `chat-${Math.random()}` });
  }
  @Operation({ model: 'm', tools: ['read', 'write', 'gated'] })
  stream(text) {
    return ask.stream(text);
  }
}

@Controller()
class Desk {
  constructor(private readonly assistant: Assistant) {}
  @Post()
  resolve(@Body('text') text) {
    return this.assistant.resolve(text);
  }
}

function policy({ enforcementPoint, input }) {
  if (enforcementPoint !== 'BEFORE_TOOL_EXECUTION') return PolicyDecision.Allow;
  if (input.note.startsWith('crash')) throw new Error(CANARY);
  if (input.note.startsWith('deny')) return PolicyDecision.Deny(CANARY, 'no');
  return PolicyDecision.Allow;
}

const call = (name, note) => ({ calls: [{ name, arguments: { note: `${note} ${CANARY}` } }] });
const error = { type: 'api_error', message: `Bad key ${CANARY}` };
/** The model's replies, and whether the caller then gets an answer. */
const SCENARIOS = [
  [[call('read', 'ok'), call('write', 'ok'), 'Done'], true],
  [[call('read', 'throw'), 'Done'], true],
  [[call(CANARY, 'ok'), { calls: [{ name: 'read', arguments: { [CANARY]: 1 } }] }, 'Done'], true],
  [[call('write', 'throw')], false],
  [[call('gated', 'ok')], false],
  [[call('write', 'deny')], false],
  [[call('write', 'crash')], false],
  ...[400, 401, 500, 200].map((status) => [[{ status, body: { error } }], false]),
];

test.each(WIRE_APIS)('a planted secret stays put with the %s API', async (api) => {
  const sdk = startTelemetry();
  const wire = await WireServer.start();
  const folder = mkdtempSync(join(tmpdir(), 'toolgate-canary-'));
  const seen = { logs: [], exceptions: [], responses: [], events: [] };
  const module = await Test.createTestingModule({
    imports: [
      ToolgateModule.forRoot({
        requirePrincipal: false,
        providers: { wire: wire.provider(api, { apiKey: `sk-${CANARY}` }) },
        policy: PolicyConfiguration.preview(),
        rules: [{ decide: policy }],
        store: sqliteStore({ path: join(folder, 'store.db') }),
        secret: CANARY.repeat(3),
        retry: { maxAttempts: 1 },
        recovery: false,
      }),
    ],
    controllers: [Desk],
    providers: [Tools, Assistant],
  }).compile();
  const capture = (line) => seen.logs.push(String(line)) > 0;
  for (const stream of [process.stdout, process.stderr])
    jest.spyOn(stream, 'write').mockImplementation(capture);
  for (const level of ['debug', 'log', 'info', 'warn', 'error']) {
    jest
      .spyOn(console, level)
      .mockImplementation((...parts) => capture(inspect(parts, { depth: 9 })));
  }
  const app = module.createNestApplication({ logger: new ConsoleLogger() });
  try {
    await app.listen(0, '127.0.0.1');
    const [assistant, { evidence }, text] = [
      app.get(Assistant),
      app.get(Toolgate),
      `prompt ${CANARY}`,
    ];
    for (const [replies, answers] of SCENARIOS) {
      wire.reply(...replies, ...replies, ...replies);
      const outcome = await assistant.resolve(text).catch((thrown) => thrown);
      expect(outcome === 'Done').toBe(answers);
      if (!answers)
        seen.exceptions.push(outcome.message, outcome.stack, JSON.stringify(outcome), {
          ...outcome,
        });

      const headers = { 'content-type': 'application/json' };
      const response = await fetch(await app.getUrl(), {
        method: 'POST',
        headers,
        body: JSON.stringify({ text }),
      });
      expect(response.status === 201).toBe(answers);
      seen.responses.push([...response.headers], await response.text());
      for await (const event of assistant.stream(text)) seen.events.push(JSON.stringify(event));
    }
    const sent = JSON.stringify(wire.requests);
    for (const place of ['sk-', 'system ', 'prompt ', 'ok ', 'result '])
      expect(sent).toContain(place + CANARY);
    expect(wire.violations).toEqual([]);

    await evidence.checkpoint();
    expect(readdirSync(folder)).toContain('store.db-wal');
    const places = {
      ...seen,
      spans: sdk
        .spans()
        .map(({ name, attributes, status, events }) => ({ name, attributes, status, events })),
      metrics: Object.entries(await sdk.metrics()),
      evidence: await evidence.export().toArray(),
      files: readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1')),
    };
    for (const [place, items] of Object.entries(places)) {
      const pieces = JSON.stringify(items).split(CANARY).slice(0, -1);
      const leaks = pieces.map((text) => text.slice(-80));
      expect({ place, empty: items.length === 0, leaks }).toEqual({
        place,
        empty: false,
        leaks: [],
      });
    }
  } finally {
    await app.close();
    jest.restoreAllMocks();
    await wire.close();
    rmSync(folder, { recursive: true });
  }
});
