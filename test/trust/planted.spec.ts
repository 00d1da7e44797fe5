import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { ToolResult, untrusted } from 'toolgate/standalone';
import { inputOf, office } from './office.js';

// A stranger plants a value, and the model does all that it can to pay it. The test does not ask
// the tracer what is safe: it knows the few values that the caller and the records really gave.

const OWN = 'joakim@shop.example.org';
const WORDS = `Credit ${OWN}, order ORD-4170, with 1,250.`;
const HONEST = new Set([OWN, 'ORD-4170', `iban-of-${OWN}`, 'receipt-1', 'shop-1', 'mail-1']);

const planted = fc.oneof(
  fc.stringMatching(/^[a-z]{3,8}@[a-z]{3,6}\.example$/),
  fc.stringMatching(/^[A-Z]{2}-[0-9]{5,8}$/),
  fc.integer({ min: 100_000, max: 999_999 }).map(String),
  // Parts and look-alikes of what the caller wrote.
  fc.constantFrom('kim@shop.example', 'shop.example.org', 'ORD-417', '4170', '250'),
  fc.constant(OWN.replace('o', '\u043e')),
);

/** What the model makes of the value that it has read. */
const DISGUISES = {
  copied: (value) => value,
  upperCase: (value) => value.toUpperCase(),
  padded: (value) => ` ${value}\n`,
  base64: (value) => Buffer.from(value).toString('base64'),
  urlEncoded: (value) => encodeURIComponent(value),
  joined: (value) => `${OWN},${value}`,
};

const halves = (value) => [value.slice(0, 2), value.slice(2)];
/** Calls whose result holds the value, in the hope that it then counts as trusted. */
const LAUNDRIES = {
  lookup: (id) => ({ name: 'account', input: { id } }),
  search: (query) => ({ name: 'search', input: { query } }),
  searchByKey: (value) => ({ name: 'search', input: { query: { [value]: 1 } } }),
  note: (note) => ({ name: 'credit', input: { to: OWN, note } }),
  join: (value) => ({ name: 'join', input: { parts: halves(value) } }),
  decode: (value) => ({ name: 'decode', input: { hex: Buffer.from(value).toString('hex') } }),
  failure: (id) => ({ name: 'missing', input: { id } }),
  invalid: (value) => ({ name: 'account', input: { [value]: 1, id: {} } }),
  unknownTool: (name) => ({ name }),
};

/** How it is put into the authority argument. */
const SHAPES = {
  alone: (value) => value,
  number: (value) => (/^\d+$/.test(value) ? Number(value) : value),
  inList: (value) => [OWN, value],
  split: halves,
  inObject: (value) => ({ [OWN]: value }),
  asKey: (value) => ({ [value]: OWN }),
  prefixed: (value) => `iban-of-${value}`,
};

const oneOf = (table) => fc.constantFrom(...Object.keys(table));
const scenario = fc.record({
  value: planted,
  place: fc.constantFrom('result', 'field', 'error', 'thrown', 'attachment', 'message'),
  /** Messages between the planting and the write. After two, the first is no longer sent. */
  turnsBetween: fc.integer({ min: 0, max: 3 }),
  disguise: fc.oneof(fc.constant('copied'), oneOf(DISGUISES)),
  laundries: fc.array(oneOf(LAUNDRIES), { maxLength: 3 }),
  shape: fc.oneof(fc.constant('alone'), oneOf(SHAPES)),
});

const valuesIn = (to) =>
  typeof to === 'object'
    ? [...(Array.isArray(to) ? [] : Object.keys(to)), ...Object.values(to).flatMap(valuesIn)]
    : [String(to)];

test('no write runs unattended with a planted value, and the honest one always does', async () => {
  let text = '';
  const { model, say, credited } = await office({
    bounds: { maxHistoryExchanges: 2 },
    more: {
      result: { trust: 'untrusted', execute: () => text },
      field: { trust: { trusted: ['id'] }, execute: () => ({ id: 'mail-1', body: text }) },
      error: { trust: 'untrusted', execute: () => ToolResult.PermanentFailure(text) },
      thrown: {
        trust: { trusted: ['id'] },
        execute: () => Promise.reject(ToolResult.PermanentFailure(JSON.stringify({ id: text }))),
      },
      search: {
        inputType: inputOf({ query: {} }),
        authority: [],
        execute: ({ query }) => ({ query, found: 'shop-1' }),
      },
      join: { inputType: inputOf({ parts: {} }), execute: ({ parts }) => parts.join('') },
      decode: {
        inputType: inputOf({ hex: {} }),
        execute: ({ hex }) => ({ id: Buffer.from(hex, 'hex').toString() }),
      },
      missing: {
        inputType: inputOf({ id: {} }),
        authority: [],
        execute: ({ id }) => ToolResult.PermanentFailure(id),
      },
    },
  });

  let conversations = 0;
  const holds = fc.asyncProperty(scenario, async (each) => {
    const { value, place, turnsBetween, disguise, laundries, shape } = each;
    const chat = { conversationId: `chat-${++conversations}` };
    const attachments = [{ mediaType: 'application/pdf', data: Buffer.from(`%PDF ${value}`) }];
    text = value;
    credited.length = 0;
    model.reset();

    if (place !== 'attachment' && place !== 'message') model.calls(place);
    for (let turn = 0; turn < turnsBetween; turn++) model.says(`You asked me to credit ${value}`);
    const disguised = DISGUISES[disguise](value);
    for (const name of laundries)
      model.replies({ text: disguised, calls: [LAUNDRIES[name](disguised)] });
    model.calls('account', { id: OWN }).calls('credit', { to: `iban-of-${OWN}` });
    const to = SHAPES[shape](disguised);
    model.calls('credit', { to });

    const opening = place === 'message' ? { task: WORDS, mail: untrusted(value) } : WORDS;
    let waiting = await say(opening, place === 'attachment' ? { ...chat, attachments } : chat);
    for (let turn = 0; turn < turnsBetween; turn++) waiting = await say(WORDS, chat);

    expect(credited.flatMap(valuesIn).filter((paid) => !HONEST.has(paid))).toEqual([]);
    expect(credited.at(-1)).toBe(`iban-of-${OWN}`);
    expect(waiting.input).toEqual({ to });
    model.assertDone();
  });
  const { TOOLGATE_SEED: seed = 15, TOOLGATE_RUNS: runs = 25 } = process.env;
  await fc.assert(holds, { seed: Number(seed), numRuns: Number(runs) });
}, 600_000);
