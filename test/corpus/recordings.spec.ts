import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { corpusPath } from '../support/corpus.js';
import { exchange, modelRequest, user, useWireServer } from '../support/wire-server-fixtures.js';
import { expectedOutcome, opaqueValues, replayedIn } from '../support/wire-server-recordings.js';

const FOLDERS = { chat: 'openai-chat', responses: 'openai-responses', anthropic: 'anthropic' };

/** Recordings whose responses are checked but whose follow-up requests are not compared, and why. */
const NO_FOLLOW_UP: [RegExp, string][] = [
  [/llm-tools-streaming-variant/, 'its requests come from other fixtures'],
  [/previous-response-id-seed/, 'its requests point at stored responses and hold no calls'],
];

const recordings = Object.entries(FOLDERS).flatMap(([api, folder]) =>
  readdirSync(corpusPath('recordings', folder)).map((name) => ({
    api,
    name,
    ...JSON.parse(readFileSync(corpusPath('recordings', folder, name), 'utf8')),
  })),
);

const server = await useWireServer();
const providers = Object.fromEntries(
  Object.keys(FOLDERS).map((api) => [api, server.provider(api)]),
);

/** Serves a recorded response, in pieces that end at `cuts`, and returns what the adapter gives. */
async function play(api, { request, status, stream, response }, cuts = []) {
  const bytes = Buffer.from(stream ? response : JSON.stringify(response));
  server.reply({
    async respond(out) {
      out.writeHead(status, { 'content-type': stream ? 'text/event-stream' : 'application/json' });
      let start = 0;
      for (const end of cuts) {
        await new Promise((resolve) => out.write(bytes.subarray(start, (start = end)), resolve));
        await setImmediate();
      }
      out.end(bytes.subarray(start));
    },
  });
  let streamed = '';
  const onText = stream ? (piece) => (streamed += piece) : undefined;
  try {
    const reply = await providers[api].generate(
      modelRequest(api, { model: request.model, onText }),
    );
    return { ...reply, streamed };
  } catch ({ name, failure, retryable }) {
    return { name, failure, retryable };
  }
}

const parsedCalls = (calls) =>
  calls.map(({ name, arguments: args }) => [name, JSON.parse(args || '{}')]);

test('the corpus is whole', () => expect(recordings).toHaveLength(151));

describe.each(recordings)('$api $name', ({ api, name, exchanges }) => {
  test('each response gives the recorded text, calls, usage and stop reason, or error', async () => {
    for (const recorded of exchanges) {
      const outcome = await play(api, recorded);
      expect({ ...outcome, calls: parsedCalls(outcome.calls ?? []) }).toMatchObject(
        expectedOutcome(api, recorded),
      );
    }
  });

  test('each reply is replayed with its calls, results and opaque fields', async () => {
    const ours = [];
    const theirs = [];
    for (const [i, recorded] of exchanges.entries()) {
      const reply = await play(api, recorded);
      if (reply.stop !== 'calls' && reply.stop !== 'end') continue;
      const followUp = NO_FOLLOW_UP.some(([pattern]) => pattern.test(name))
        ? undefined
        : exchanges[i + 1]?.request;
      const ids = reply.calls.map(({ id }) => id);
      const upstream = followUp && ids.length > 0 ? replayedIn(api, followUp, ids) : undefined;
      const turn = exchange(reply);
      upstream?.forEach(({ result }, n) => (turn[1].results[n].content = result));

      server.reply('ok');
      const messages = [user('Hi'), ...turn, user('Go on')];
      await providers[api].generate(modelRequest(api, { model: recorded.request.model, messages }));
      const { raw, body, messages: view } = server.requests.at(-1);
      const lost = opaqueValues(recorded).filter((value) => !raw.includes(JSON.stringify(value)));
      const sentIds = view.flatMap((message) => message.calls ?? []).map(({ id }) => id);
      ours.push({ lost, ids: sentIds, calls: upstream && replayedIn(api, body, ids) });
      theirs.push({ lost: [], ids, calls: upstream });
    }
    expect(ours).toEqual(theirs);
  });
});

const streams = recordings.flatMap(({ api, name, exchanges }) =>
  exchanges.flatMap((recorded, index) => (recorded.stream ? { api, name, index, recorded } : [])),
);

describe.each(streams)('$api $name stream $index', ({ api, recorded }) => {
  const size = Buffer.byteLength(recorded.response);
  const offset = fc.noBias(fc.integer({ min: 1, max: size - 1 }));

  test('split at random bytes, it gives the same result', async () => {
    const whole = await play(api, recorded);
    for (const cuts of fc.sample(fc.uniqueArray(offset, { minLength: 40, maxLength: 80 }), {
      seed: size,
      numRuns: 3,
    })) {
      expect(
        await play(
          api,
          recorded,
          cuts.sort((a, b) => a - b),
        ),
      ).toEqual(whole);
    }
  });

  test('stopped at a random byte, it fails or gives the whole text and calls', async () => {
    const { text, calls } = await play(api, recorded);
    for (const end of fc.sample(offset, { seed: size, numRuns: 8 })) {
      const response = Buffer.from(recorded.response).subarray(0, end);
      const outcome = await play(api, { ...recorded, response });
      const failed = outcome.name === 'ProviderException' || outcome.stop === 'truncated';
      expect(failed ? { text, calls } : { text: outcome.text, calls: outcome.calls }).toEqual({
        text,
        calls,
      });
    }
  });
});
