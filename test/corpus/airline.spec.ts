import { afterEach, describe, expect, test } from '@jest/globals';
import { PolicyDecision, Toolgate } from 'toolgate';
import { WIRE_APIS, WIRE_MODELS, WireServer } from '../support/wire-server.js';
import { Backend, startAirline } from './airline/app.js';
import { CLIENTS } from './airline/clients.js';
import { CONVERSATIONS, isWrite, readsAsError, SYSTEM } from './airline/recording.js';

// The recordings have 13 writes that are identical to an earlier one, 12 of them after a result
// that reads "Error". The recorded tools return that text like any result, and Toolgate does not
// guess at what a result means, so it takes the first write to have happened. The 5 repeats within
// a turn therefore do not run, and get the first result. The 8 in a later turn wait for the
// customer's confirmation, and then for approval. The last test has the tools report their errors.
const REPEAT_NOTICE =
  'This call is identical to an earlier one, so it did not run a second time. The result of the first call was: ';

const thatRun = (steps) => steps.filter((step) => !step.isRefused && !step.repeats?.inSameTurn);
const inPieces = (text) => text.match(/[^]{1,80}/gu) ?? [];

/** What the model should be sent of a turn, up to its answer. */
function transcriptOf({ text, steps }) {
  return [
    `user: ${text}`,
    ...steps.flatMap(({ text, call, result, repeats }) => [
      `assistant: ${text} ${call.name}${JSON.stringify(JSON.parse(call.arguments))}`,
      // Some APIs refuse an empty result, so it is sent as JSON.
      `tool: ${repeats?.inSameTurn ? REPEAT_NOTICE + repeats.result : result || '""'}`,
    ]),
  ];
}

function lineOf({ role, text, calls = [], results }) {
  if (role === 'tool') return `tool: ${results.map(({ content }) => content).join()}`;
  const called = calls.map((call) => ` ${call.name}${JSON.stringify(JSON.parse(call.arguments))}`);
  return `${role}: ${text}${called.join()}`;
}

/** Plays one turn, approving each write, and checks everything that the tools and the customer get. */
async function replay(turn, { wire, backend, client, customer }) {
  const { steps, answer } = turn;
  const expected = thatRun(steps).map(({ call }) => ({
    name: call.name,
    input: JSON.parse(call.arguments),
    caller: customer,
  }));
  wire.reset();
  wire.reply(...steps.map(({ text, call }) => ({ text: inPieces(text), calls: [call] })));
  wire.reply({ text: inPieces(answer) });
  backend.calls = [];
  backend.results = thatRun(steps).map(({ result }) => result);

  let outcome = await client.say(turn.text);
  const asked = { approval: 0, confirmation: 0 };
  for (const [position, { call, repeats }] of thatRun(steps).entries()) {
    if (!isWrite(call.name)) continue;
    for (const kind of repeats ? ['confirmation', 'approval'] : ['approval']) {
      const { workflowRunId, approvals } = outcome.suspension ?? {};
      expect(approvals).toMatchObject([{ toolName: call.name, kind }]);
      expect(approvals[0].repeatOf?.status).toBe(repeats && 'done');
      const heard = client.events?.length;
      expect((await client.resume(workflowRunId)).suspension.approvals).toEqual(approvals);
      // A stream cannot know what an earlier one delivered, so it settles the last decided call again.
      const again = client.events?.splice(heard, client.events.length - heard - 1) ?? [];
      expect(again.filter(({ type }) => type !== 'tool-finished')).toEqual([]);
      expect(backend.calls).toEqual(expected.slice(0, position));

      await client[kind === 'approval' ? 'approve' : 'confirm'](approvals[0].approvalId);
      asked[kind]++;
      outcome = await client.resume(workflowRunId);
    }
  }
  expect(outcome.result).toBe(answer);
  expect(backend.calls).toEqual(expected);
  expect(wire.violations).toEqual([]);
  expect(wire.requests).toHaveLength(steps.length + 1);
  return {
    calls: backend.calls.length,
    approved: asked.approval,
    confirmed: asked.confirmation,
    repeated: steps.filter(({ repeats }) => repeats?.inSameTurn).length,
    refused: steps.filter(({ isRefused }) => isRefused).length,
  };
}

function expectEvents(events, { steps, answer }) {
  const dataOf = (type) => events.filter((event) => event.type === type).map(({ data }) => data);
  const said = [...steps.map(({ text }) => text), answer].join('');
  expect(dataOf('text').reduce((all, { text }) => all + text, '')).toBe(said);
  for (const type of ['tool-started', 'tool-finished']) {
    expect(dataOf(type).map(({ toolName }) => toolName)).toEqual(
      thatRun(steps).map(({ call }) => call.name),
    );
  }
}

let wire, app;
afterEach(async () => {
  await app.close();
  await wire.close();
});

describe.each(WIRE_APIS)('the airline conversations on the %s API', (api) => {
  test.each(Object.keys(CLIENTS))(
    '%s',
    async (mode) => {
      wire = await WireServer.start();
      app = await startAirline(wire.provider(api), WIRE_MODELS[api]);
      const url = await app.getUrl();
      const totals = { conversations: 0, answers: 0 };

      for (const { id: customer, turns } of CONVERSATIONS) {
        const client = CLIENTS[mode](url, customer);
        const history = [];
        for (const turn of turns) {
          const played = await replay(turn, { wire, backend: app.get(Backend), client, customer });
          const { system, messages, stream } = wire.requests.at(-1);
          expect(system.trim()).toBe(SYSTEM.trim());
          expect(messages.map(lineOf)).toEqual([...history, ...transcriptOf(turn)]);
          if (mode === 'as conversations') {
            history.push(...transcriptOf(turn), `assistant: ${turn.answer}`);
          }
          if (mode === 'streamed') {
            expect(stream).toBe(true);
            expectEvents(client.events.splice(0), turn);
          }
          totals.answers++;
          for (const [name, count] of Object.entries(played))
            totals[name] = (totals[name] ?? 0) + count;
        }
        totals.conversations++;
      }
      expect(totals).toEqual({
        conversations: 152,
        answers: 999,
        calls: 883,
        approved: 176,
        confirmed: 8,
        repeated: 5,
        refused: 1,
      });

      // The 883 that ran, the 5 repeats and the call that was refused.
      const toolgate = app.get(Toolgate);
      const same = { unchanged: true, runs: 999, calls: 889, undecidable: 0 };
      expect(await toolgate.replay()).toMatchObject(same);
      // This rule reads all that a replay has to rebuild.
      const rules = [{ decide: ({ input, history }) => void JSON.stringify([input, history]) }];
      expect(await toolgate.replay({ rules })).toMatchObject(same);
      const twice = {
        tool: 'cancel_reservation',
        decide: () => PolicyDecision.RequireApproval({ quorum: 2 }),
      };
      const { tools } = await toolgate.replay({ rules: [twice] });
      const cancelled = CONVERSATIONS.flatMap(({ turns }) =>
        turns.flatMap(({ steps }) => thatRun(steps)),
      ).filter(({ call }) => call.name === twice.tool);
      expect(tools.filter(({ changed }) => changed > 0)).toMatchObject([
        { toolName: twice.tool, changed: cancelled.length },
      ]);
    },
    600_000,
  );
});

test('where the tools report their errors as failures, only the repeat of a booking counts', async () => {
  const [api] = WIRE_APIS;
  wire = await WireServer.start();
  app = await startAirline(wire.provider(api), WIRE_MODELS[api]);
  const backend = Object.assign(app.get(Backend), { reportsFailures: true });
  const seen = { repeats: 0, afterError: 0, confirmed: 0 };

  for (const { id: customer, turns } of CONVERSATIONS) {
    const repeats = turns.flatMap(({ steps }) => steps.flatMap((step) => step.repeats ?? []));
    if (repeats.length === 0) continue;
    seen.repeats += repeats.length;
    seen.afterError += repeats.filter(({ result }) => readsAsError(result)).length;
    const client = CLIENTS['turn by turn'](await app.getUrl(), customer);
    for (const turn of turns) {
      // A write that failed did not happen, so the same write again is a first one.
      const steps = turn.steps.map((step) =>
        readsAsError(step.repeats?.result ?? '') ? { ...step, repeats: undefined } : step,
      );
      const played = await replay({ ...turn, steps }, { wire, backend, client, customer });
      seen.confirmed += played.confirmed;
    }
  }
  expect(seen).toEqual({ repeats: 13, afterError: 12, confirmed: 1 });
}, 120_000);
