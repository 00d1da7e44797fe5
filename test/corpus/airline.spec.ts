import { afterEach, describe, expect, test } from '@jest/globals';
import { WIRE_APIS, WIRE_MODELS, WireServer } from '../support/wire-server.js';
import { Backend, startAirline } from './airline/app.js';
import { CLIENTS } from './airline/clients.js';
import { CONVERSATIONS, isWrite, SYSTEM } from './airline/recording.js';

const thatRun = (steps) => steps.filter(({ isRefused }) => !isRefused);
const inPieces = (text) => text.match(/[^]{1,80}/gu) ?? [];

/** What the model should be sent of a turn, up to its answer. */
function transcriptOf({ text, steps }) {
  return [
    `user: ${text}`,
    ...steps.flatMap(({ text, call, result }) => [
      `assistant: ${text} ${call.name}${JSON.stringify(JSON.parse(call.arguments))}`,
      // Some APIs refuse an empty result, so it is sent as JSON.
      `tool: ${result || '""'}`,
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
  let approved = 0;
  for (const [position, { name }] of expected.entries()) {
    if (!isWrite(name)) continue;
    const { workflowRunId, approvals } = outcome.suspension ?? {};
    expect(approvals).toMatchObject([{ toolName: name }]);
    expect((await client.resume(workflowRunId)).suspension.approvals).toEqual(approvals);
    expect(backend.calls).toEqual(expected.slice(0, position));

    await client.approve(approvals[0].approvalId);
    approved++;
    outcome = await client.resume(workflowRunId);
  }
  expect(outcome.result).toBe(answer);
  expect(backend.calls).toEqual(expected);
  expect(wire.violations).toEqual([]);
  expect(wire.requests).toHaveLength(steps.length + 1);
  return { calls: backend.calls.length, approved, refused: steps.length - expected.length };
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
      const totals = { conversations: 0, answers: 0, calls: 0, approved: 0, refused: 0 };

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
          totals.calls += played.calls;
          totals.refused += played.refused;
          totals.approved += played.approved;
        }
        totals.conversations++;
      }
      expect(totals).toEqual({
        conversations: 152,
        answers: 999,
        calls: 888,
        approved: 181,
        refused: 1,
      });
    },
    600_000,
  );
});
