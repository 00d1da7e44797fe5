import { describe, expect, test } from '@jest/globals';
import { Controller, Sse } from '@nestjs/common';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { tap } from 'rxjs';
import { runAs } from 'toolgate';
import { ann, Assistant, boot, gate, SHOP, until } from './shop.js';
import { eventsOf } from './sse.js';

/** A model that sends pieces of text until `isDone`, and then waits at a gate. */
function talker(piece, isDone) {
  const end = gate();
  const model = {
    pieces: 0,
    end,
    async generate({ onText, signal }) {
      while (!isDone(model.pieces)) {
        onText(piece);
        model.pieces++;
        await setImmediate();
      }
      await new Promise((resolve, reject) => {
        void end.pass().then(resolve);
        signal.addEventListener('abort', reject);
      });
      const usage = { inputTokens: 1, outputTokens: 1, cacheReadTokens: 0, cacheWriteTokens: 0 };
      return { text: 'Done', calls: [], stop: 'end', usage: { ...usage, reasoningTokens: 0 } };
    },
  };
  return model;
}

const textIn = (events) => events.map(({ data }) => data.text ?? '').join('');

describe.each(['express', 'fastify'])('an SSE client that stops reading, on %s', (platform) => {
  const PIECE = 'x'.repeat(2000);
  const AFTER_STALL = 500;

  async function stall() {
    const sent = { events: 0, response: undefined };
    @Controller()
    class Counted {
      constructor(private readonly assistant: Assistant) {}

      @Sse('counted')
      stream() {
        return this.assistant.stream('Help').pipe(tap(() => sent.events++));
      }
    }
    // The kernel's buffers fill first, and their size differs from one machine to another.
    let backedUpFor = 0;
    const model = talker(PIECE, () => {
      backedUpFor = sent.response.writableNeedDrain ? backedUpFor + 1 : 0;
      return backedUpFor > AFTER_STALL;
    });
    const shop = await boot({ ...SHOP, controllers: [Counted], platform, model });
    shop.app
      .getHttpServer()
      .prependListener('request', (_, response) => (sent.response = response));
    const response = await new Promise<IncomingMessage>((resolve) =>
      get(`${shop.url}/counted`, { headers: { 'x-user': 'ann' }, agent: false }, resolve),
    );
    response.on('error', () => {});
    await model.end.reached;
    return { ...shop, model, sent, response };
  }

  test('is queued nothing more, and gets all the text when it reads on', async () => {
    const { model, sent, response } = await stall();
    const before = sent.events;
    expect(before).toBeLessThanOrEqual(model.pieces - AFTER_STALL + 1);

    const body = text(response);
    await until(() => sent.events > before);
    model.end.open();
    const events = await eventsOf(new Response(await body));
    expect(textIn(events).length).toBe(model.pieces * PIECE.length);
    expect(events.at(-1).type).toBe('result');
  });

  test('does not hold up shutdown', async () => {
    const { close, sent } = await stall();
    await close();
    expect(sent.response.destroyed).toBe(true);
  });
});

test('a stalled `for await` holds up no shutdown, and its backlog is bounded and loses no text', async () => {
  const model = talker('x', (pieces) => pieces === 5000);
  const { app, close } = await boot({ ...SHOP, model });
  const events = [];
  for await (const event of runAs(ann, () => app.get(Assistant).stream('Help'))) {
    if (events.push(event) === 1) await model.end.reached.then(close);
  }
  expect(events.length).toBeLessThan(1100);
  expect(textIn(events)).toBe('x'.repeat(5000));
  expect(events.at(-1)).toMatchObject({ type: 'failed', data: { reason: 'shutdown' } });
});
