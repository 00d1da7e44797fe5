import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { corpusPath } from '../../support/corpus.js';

const read = (name) => readFileSync(corpusPath('airline', name), 'utf8');

export const SYSTEM = read('system.txt');
export const TOOLS = JSON.parse(read('tools.json'));
export const isWrite = (name) => /^(book|cancel|update|send)_/.test(name);
export const readsAsError = (result) => result.startsWith('Error');

/** A run needs an answer, so a recording that ends on a tool result is given this one. */
const CLOSING = 'That is all.';

/**
 * One recorded call gives its flights an origin and a destination, which the tool's schema does not
 * declare. Toolgate refuses it, before any approver sees it. The recording has no reply to that, so
 * the model is made to call again without them, and that call gets the recorded result.
 */
function withCorrection(step) {
  const input = JSON.parse(step.call.arguments);
  if (!input.flights?.some((flight) => 'origin' in flight)) return [step];
  const result = input.flights
    .flatMap((_, index) => ['origin', 'destination'].map((name) => `flights[${index}].${name}`))
    .map((path) => `${path}: is not a known field; the fields are flight_number, date`)
    .join('\n');
  const flights = input.flights.map(({ flight_number, date }) => ({ flight_number, date }));
  const corrected = {
    ...step.call,
    id: `${step.call.id}2`,
    arguments: JSON.stringify({ ...input, flights }),
  };
  return [
    { ...step, result, isRefused: true },
    { ...step, call: corrected },
  ];
}

/** Splits a conversation into turns: a message, the model's calls with their results, an answer. */
function turnsOf(messages) {
  const turns = [];
  for (const { role, content, tool_calls: calls } of messages) {
    const turn = turns.at(-1);
    if (role === 'user') turns.push({ text: content, steps: [] });
    else if (role === 'tool') turn.steps.at(-1).result = content;
    else if (!calls) turn.answer = content;
    else if (calls.length !== 1) throw new Error('Each recorded reply should hold one call.');
    else turn.steps.push({ text: content ?? '', call: { id: calls[0].id, ...calls[0].function } });
  }
  // The customer's parting message has no recorded reply.
  return turns
    .filter(({ steps, answer }) => steps.length > 0 || answer)
    .map((turn) => ({ answer: CLOSING, ...turn, steps: turn.steps.flatMap(withCorrection) }));
}

/** Gives each write that is identical to an earlier one the latest of those, as `repeats`. */
function withRepeats(turns) {
  const earlier = [];
  for (const turn of turns) {
    for (const step of turn.steps.filter(({ call }) => isWrite(call.name))) {
      const call = [step.call.name, JSON.parse(step.call.arguments)];
      const same = earlier.findLast((each) => isDeepStrictEqual(each.call, call));
      if (same) step.repeats = { result: same.result, inSameTurn: same.turn === turn };
      if (!same || same.turn !== turn) earlier.push({ call, turn, result: step.result });
    }
  }
  return turns;
}

export const CONVERSATIONS = read('conversations.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .map(({ id, messages }) => ({ id, turns: withRepeats(turnsOf(messages)) }));
