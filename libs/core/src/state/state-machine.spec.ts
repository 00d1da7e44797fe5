import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { isIn, nextCall, writeOf } from './call-state.js';
import { nextStep } from './next-step.js';
import { RunState } from './run-state.js';

const write = { writes: true, idempotent: false, reconciles: false };
const TOOLS = {
  read: { ...write, writes: false },
  debit: write,
  credit: write,
  retried: { ...write, idempotent: true },
  reconciled: { ...write, reconciles: true },
  both: { ...write, idempotent: true, reconciles: true },
};
const situation = (more = {}) => ({
  kind: 'loop',
  maxAttempts: 2,
  tried: new Set(),
  toolOf: ({ name }) => TOOLS[name],
  ...more,
});

const START = { type: 'started', attributes: {} };
const exposed = { type: 'exposed', tools: Object.keys(TOOLS) };
const replied = (...names) => ({
  type: 'replied',
  message: {
    role: 'assistant',
    text: '',
    calls: names.map((name, index) => ({ id: `c${index}`, name, arguments: '{}' })),
  },
});
const status = (name) => ({ type: 'status', status: name, at: 0 });
const decided = (call, decision = 'run') => ({ type: 'decided', call, decision, facts: {} });
const cleared = (...calls) => calls.map((call) => decided(call));
const requested = (call, more = {}) => {
  return { type: 'requested', call, id: `a${call}`, kind: 'approval', quorum: 1, ...more };
};
const voted = (call, approves = true) => ({ type: 'voted', id: `a${call}`, approves });
const lapsed = (call, how) => ({ type: 'lapsed', id: `a${call}`, status: how });
const intent = (call, attempt = 1) => {
  return { type: 'intent', call, attempt, deadline: 1, tool: { name: 'w' }, shares: [] };
};
const unknown = (call, attempt = 1) => ({ type: 'unknown', call, attempt });
const noEffect = (call, attempt = 1) => ({ type: 'no-effect', call, attempt });
const outcome = (call, ok = true) => ({ type: 'outcome', call, outcome: { ok, content: 'x' } });
const answered = (call, isError = false) => ({ type: 'answered', call, isError, content: 'x' });
const pending = (call, attempt = 1) => ({ type: 'pending', call, attempt, until: 9 });
const repeats = (call, of) => ({ type: 'repeats', call, of });
const made = (call, ok = true) => [intent(call), outcome(call, ok), answered(call, !ok)];

function fold(entries) {
  const run = new RunState('run', START);
  for (const entry of entries) run.apply(entry);
  return run;
}

/** A step as text, such as "read 0 1". */
function named({ do: what, call, calls = call ? [call] : [] }) {
  return [what, ...calls.map(({ index }) => index)].join(' ');
}

describe('nextStep', () => {
  test('exposes tools before anything else', () => {
    expect(nextStep(fold([replied('read')]), situation())).toEqual({ do: 'expose-tools' });
  });

  // prettier-ignore
  test.each([
    ['no calls', '', [], 'ask-model'],
    ['no calls, in a direct run', '', [], 'return-results', { kind: 'direct' }],
    ['calls to pass through', 'debit', [], 'return-calls', { kind: 'pass-through' }],
    ['an answered batch', 'debit', [decided(0), ...made(0)], 'ask-model'],
    ['a new batch', 'read debit', [], 'decide 0 1'],
    ['a half-decided batch', 'read debit', cleared(0), 'decide 1'],
    ['one call that waits', 'read debit', [decided(0), requested(1)], 'suspend'],
    ['one of two approvals', 'debit credit', [requested(0), requested(1), voted(0)], 'suspend'],
    ['an approved call', 'debit', [requested(0), voted(0)], 'decide 0'],
    ['a new lease', 'read debit', [...cleared(0, 1), status('running')], 'decide 0 1'],
    ['reads around a write', 'read read debit read', cleared(0, 1, 2, 3), 'read 0 1'],
    ['two writes', 'debit credit', cleared(0, 1), 'write 0'],
    ['a write that waited its turn', 'debit credit', [...cleared(0, 1), ...made(0)], 'decide 1'],
    ['one that was decided again', 'debit credit', [...cleared(0, 1), ...made(0), decided(1)], 'write 1'],
    ['an outcome', 'debit credit', [...cleared(0, 1), intent(0), outcome(0)], 'answer 0'],
    ['a failed write', 'debit credit', [...cleared(0, 1), ...made(0, false)], 'skip 1'],
    ['a refused write', 'debit credit', [answered(0, true), decided(1, 'run-approved')], 'skip 1'],
    ['a made-up tool', 'debbit credit', [answered(0, true), decided(1)], 'skip 1'],
    ['a failed read', 'read credit', [answered(0, true), decided(1)], 'write 1'],
    ['a read after a failed write', 'debit read', [answered(0, true), decided(1)], 'read 1'],
    ['a later write that was refused', 'debit credit', [decided(0), answered(1, true)], 'write 0'],
    ['a later write that was rejected', 'debit credit', [requested(1), voted(1, false), decided(0), answered(1, true)], 'skip 0'],
    ['a repeat', 'debit debit', [decided(0), repeats(1, 0), ...made(0)], 'repeat 1'],
    ['a credit after a repeated debit', 'debit debit credit', [repeats(1, 0), ...made(0), answered(1), decided(2)], 'skip 2'],
    ['a debit before a repeat of its own credit', 'debit credit credit', [...cleared(0, 1), repeats(2, 1)], 'write 0'],
    ['a debit before a repeat of another’s', 'debit credit debit credit', [repeats(3, 1), ...made(0), ...made(1), decided(2)], 'skip 2'],
    ['a pending write', 'debit credit', [...cleared(0, 1), intent(0), pending(0)], 'await-result 0'],
    ['a write left by a crash', 'debit credit', [...cleared(0, 1), intent(0)], 'await-settlement 0'],
    ['an idempotent write in doubt', 'both', [intent(0), unknown(0)], 'retry 0'],
    ['one that may not be retried', 'both', [intent(0), unknown(0)], 'reconcile 0', { tried: new Set(['retry']) }],
    ['one with no attempts left', 'retried', [intent(0), intent(0, 2)], 'await-settlement 0'],
    ['a retry that failed for certain', 'both', [intent(0), intent(0, 2), noEffect(0, 2)], 'reconcile 0', { maxAttempts: 3 }],
    ['a reconcile that did not know', 'reconciled', [intent(0)], 'await-settlement 0', { tried: new Set(['reconcile']) }],
  ])('%s', (...[, names, entries, expected, more]) => {
    const run = fold([exposed, replied(...names.split(' ').filter(Boolean)), ...entries]);
    expect(named(nextStep(run, situation(more)))).toBe(expected);
  });
});

describe('nextCall', () => {
  const proposed = Object.freeze(fold([replied('debit')]).call(0));
  const after = (entries) =>
    entries.reduce((call, entry) => Object.freeze(nextCall(call, entry)), proposed);
  const place = { key: 'k', position: 3 };
  const asked = (state) => ({ approvals: [{ status: state }] });

  // prettier-ignore
  test.each([
    ['a decision to run', [decided(0)], 'cleared'],
    ['a decision to ask, after one to run', [decided(0), decided(0, 'ask')], 'proposed'],
    ['a request', [requested(0)], 'waiting', asked('pending')],
    ['an approval', [requested(0), voted(0)], 'proposed', asked('approved')],
    ['a confirmation', [requested(0, { kind: 'confirmation' }), voted(0)], 'proposed', asked('confirmed')],
    ['half a quorum', [requested(0, { quorum: 2 }), voted(0)], 'waiting', asked('pending')],
    ['a yes and a no', [requested(0, { quorum: 2 }), voted(0), voted(0, false)], 'proposed', asked('rejected')],
    ['a withdrawal', [requested(0), lapsed(0, 'withdrawn')], 'proposed', asked('withdrawn')],
    ['someone who may not decide', [requested(0), { type: 'turned-away', id: 'a0' }], 'waiting'],
    ['a repeat', [repeats(0, 7)], 'repeat', { state: { of: 7 } }],
    ['a place', [{ type: 'counted', ...place }], 'proposed', { place }],
    ['a place given up', [{ type: 'counted', ...place }, { type: 'uncounted' }], 'proposed', { place: undefined }],
    ['an intent', [{ ...intent(0), shares: [{}] }], 'started', { holdsShares: true }],
    ['more time', [intent(0), { type: 'extended', deadline: 9 }], 'started', { state: { write: { intent: { deadline: 9 } } } }],
    ['an intent that never started', [{ ...intent(0), shares: [{}] }, { type: 'not-started' }], 'proposed', { holdsShares: false }],
    ['a result that comes later', [intent(0), pending(0)], 'pending', { state: { write: { intent: { deadline: 9 } } } }],
    ['one that never came', [intent(0), pending(0), unknown(0)], 'unknown'],
    ['an attempt in doubt', [intent(0), unknown(0)], 'unknown'],
    ['the decision on a retry', [intent(0), unknown(0), decided(0)], 'unknown'],
    ['a retry that did nothing', [intent(0), intent(0, 2), noEffect(0, 2)], 'unknown', { state: { write: { openAttempts: [1] } } }],
    ['a late failure during a retry', [intent(0), intent(0, 2), noEffect(0)], 'started', { state: { write: { openAttempts: [2] } } }],
    ['a success', [intent(0), outcome(0)], 'done'],
    ['a failure', [intent(0), outcome(0, false)], 'failed'],
    ['doubt after an outcome', [intent(0), outcome(0), unknown(0)], 'done'],
    ['a result after the answer', [intent(0), answered(0, true), outcome(0)], 'answered', { state: { outcome: { ok: true } } }],
  ])('%s', (...[, entries, is, more = {}]) => {
    expect(after(entries).state.is).toBe(is);
    expect(after(entries)).toMatchObject(more);
  });

  test.each([[noEffect(0)], [{ type: 'extended' }], [{ type: 'answered', isError: false }]])(
    'refuses %j for a call that has not started',
    (entry) => expect(() => after([entry])).toThrow('cannot follow'),
  );
});

test('whatever tools, people and crashes do, a run ends, and its writes keep their rules', () => {
  const batch = fc.array(fc.constantFrom(...Object.keys(TOOLS), 'made-up'), { minLength: 1 });
  const luck = fc.array(fc.nat(59), { minLength: 100, maxLength: 200 });
  const taken = new Set();

  const property = fc.property(fc.array(batch, { maxLength: 3 }), luck, (batches, rolls) => {
    const [run, entries, script, tried] = [fold([]), [], [...batches], new Set()];
    const append = (...added) => added.forEach((entry) => (entries.push(entry), run.apply(entry)));
    // Once the rolls are used up, everything goes well.
    const pick = (...options) => options[(rolls.pop() ?? 0) % options.length];
    const newLease = (via) => (
      append(status(via), status('running')),
      tried.clear(),
      decidedNow.clear()
    );
    const [decidedNow, declined, written] = [new Set(), new Set(), []];
    const attempt = ({ index }, number) => {
      append(intent(index, number));
      decidedNow.clear();
      const refused = [noEffect(index, number), ...(number > 1 ? [] : [outcome(index, false)])];
      const ending = pick(
        [outcome(index)],
        refused,
        [unknown(index, number)],
        [pending(index, number)],
        'crash',
      );
      if (ending === 'crash') newLease('ready');
      else append(...ending);
    };
    const decide = (call) => {
      const { index, name } = call;
      const twin = run.calls.find((other) => other.index < index && other.name === name);
      const verdict = pick('run', 'run', 'run', 'ask', 'refuse', 'repeat');
      if (!TOOLS[name] || declined.has(index) || verdict === 'refuse')
        return append(answered(index, true));
      if (verdict === 'repeat' && twin && TOOLS[name].writes)
        return append(repeats(index, twin.index));
      if (verdict === 'ask' && call.approvals.length === 0)
        return append(decided(index, 'ask'), requested(index));
      append(decided(index));
      decidedNow.add(index);
    };

    const perform = {
      'expose-tools': () => append(exposed),
      'ask-model': () => append(script[0] ? replied(...script.shift()) : status('completed')),
      decide: ({ calls }) => calls.forEach(decide),
      suspend() {
        for (const { request } of run.pendingApprovals) {
          const { call } = request;
          const word = pick(voted(call), voted(call, false), lapsed(call, 'expired'));
          if (!word.approves) declined.add(call);
          append(word);
        }
        newLease('suspended');
      },
      read({ calls }) {
        for (const { index, name } of calls) {
          expect(name).toBe('read');
          append(outcome(index, pick(true, false)));
        }
        decidedNow.clear();
      },
      write({ call }) {
        const earlier = run.batch.filter(({ index }) => index < call.index);
        expect({
          isInOrder: call.index > (written.at(-1) ?? -1),
          isFreshlyDecided: decidedNow.has(call.index) && !declined.has(call.index),
          isAlone: !run.unsettled && earlier.every((each) => isIn(each, 'answered')),
          nobodyWaits: run.pendingApprovals.length === 0,
          noneFailed: earlier.every(({ name, state }) => name === 'read' || !state.answer?.isError),
        }).toEqual({
          isInOrder: true,
          isFreshlyDecided: true,
          isAlone: true,
          nobodyWaits: true,
          noneFailed: true,
        });
        written.push(call.index);
        tried.clear();
        attempt(call, 1);
      },
      retry({ call }) {
        const number = writeOf(call).intent.attempt + 1;
        expect([TOOLS[call.name].idempotent, number]).toEqual([true, 2]);
        attempt(call, number);
      },
      reconcile({ call: { index } }) {
        tried.add('reconcile');
        append(...pick([outcome(index)], [outcome(index, false)], []));
      },
      'await-settlement'({ call }) {
        append(outcome(call.index, pick(true, false)));
        newLease('unknown');
      },
      'await-result'({ call: { index } }) {
        append(pick(outcome(index), outcome(index, false), unknown(index)));
        newLease('pending');
      },
      answer: ({ call }) => append(answered(call.index, call.state.is === 'failed')),
      repeat: ({ call }) => append(answered(call.index)),
      skip: ({ call }) => append(answered(call.index, true)),
    };

    for (let steps = 0; run.status === 'running'; steps++) {
      if (steps > 500) throw new Error('The run does not end.');
      if (pick(0, 0, 0, 0, 0, 1)) newLease('ready');
      const step = nextStep(run, situation({ tried }));
      taken.add(step.do);
      perform[step.do](step);
    }

    const results = run.messages.flatMap((message) => message.results ?? []);
    expect(results.map(({ callId }) => callId)).toEqual(run.calls.map(({ id }) => id));
    const paid = written.filter((index) => !run.call(index).state.answer.isError);
    expect(run.effects.map((each) => [each.idempotencyKey, each.status])).toEqual(
      paid.map((index) => [run.idempotencyKey({ index }), 'done']),
    );
    expect(fold(JSON.parse(JSON.stringify(entries)))).toEqual(run);
  });
  fc.assert(property, { seed: 12, numRuns: 300 });
  // Only the two steps that end a direct or a pass-through run are left out.
  expect(taken.size).toBe(13);
});
