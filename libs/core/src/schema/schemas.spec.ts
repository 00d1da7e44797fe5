import { expect, test } from '@jest/globals';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { z } from 'zod';
import { compileAnswer, compileInput } from './index.js';

const limits = { maxBytes: 100_000, maxDepth: 40 };
const parse = (type, text) => compileInput(type).parse(text, limits);
const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const plain = object({
  n: { type: 'number', default: 'x', multipleOf: 0.01 },
  s: { type: 'string' },
  list: { type: 'array' },
  free: { type: 'object' },
});

test.each([
  [' ', {}],
  ['"{\\"n\\":19.99}"', { n: 19.99 }],
  ['{"list":"[1]","s":"[1]","n":null}', { list: [1], s: '[1]' }],
  ['{"n":1,"n":1,"free":{"constructor":null}}', { n: 1, free: { constructor: null } }],
])('reads %s', (text, value) => expect(parse(plain, text)).toEqual({ ok: true, value }));

test.each([
  ['{"s":"Par', 'not valid JSON'],
  ['{"n":"1"}', 'n: must be a number'],
  ['{"n":9007199254740993}', 'n: is a number too large'],
  ['{"list":"[0,1e999]"}', 'list[1]: is a number too large'],
  ['{"n":1,"n":2}', 'n: is given twice'],
  ['{"free":{"__proto__":{}}}', 'free.__proto__: is not allowed'],
  ['{"other":null}', 'other: is not a known field'],
])('refuses %s', (text, problem) => expect(parse(plain, text).problem).toContain(problem));

test('refuses input past the limits', () => {
  expect(parse(plain, '['.repeat(40_000) + ']'.repeat(40_000)).problem).toContain('40 levels');
  expect(parse(plain, `{"s":"${'é'.repeat(60_000)}"}`).problem).toContain('100000 bytes');
});

test('reads draft-07, and closes an intersection as a whole', () => {
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    $id: 'urn:same',
    'x-own': 1,
    allOf: [
      { $ref: '#/definitions/A' },
      object({ b: { type: 'array', items: [{ type: 'string', format: 'odd' }] } }),
    ],
    definitions: { A: object({ a: { type: 'integer' } }) },
  };
  expect(compileInput(schema).jsonSchema.required).toEqual(['input']);
  expect(parse(schema, '{"input":{"a":null,"b":["x"]}}').value).toEqual({ b: ['x'] });
  expect(parse({ ...schema }, '{"a":1,"c":1}').problem).toContain('c: is not a known field');
});

test('refuses a broken schema at start-up, with every problem', () => {
  const broken = object({ a: { pattern: '(' }, b: { $ref: '#/nowhere' }, c: { minimum: 'x' } });
  expect(() => compileInput(broken)).toThrow(/a\/pattern[^]*nowhere[^]*c\/minimum/);
});

test('warns once of deep nesting', () => {
  const deep = [1, 2, 3, 4, 5].reduce((inner) => object({ a: inner, b: inner }), {
    type: 'string',
  });
  expect(compileInput(deep).warnings).toHaveLength(1);
  expect(compileInput(plain).warnings).toEqual([]);
});

test('explains a deep recursive union by its nearest branch', () => {
  const branch = (op) => object({ of: { $ref: '#/$defs/E' }, op: { const: op } });
  const schema = object(
    { of: { $ref: '#/$defs/E' } },
    { $defs: { E: { oneOf: [branch('a'), branch('b')] } } },
  );
  const text = `{"of":${'{"op":"b","of":'.repeat(35)}1${'}'.repeat(36)}`;
  expect(parse(schema, text).problem).toMatch(
    /^of\.of[^\n]*must be an object with op "a" or[^\n]*$/,
  );
});

test('takes zod', async () => {
  const type = z.object({
    id: z.string().default(() => String(Math.random())),
    code: z
      .string()
      .regex(/^a$/i)
      .refine(async (code) => code === 'A', 'must be upper case'),
    at: z.coerce.date().optional(),
    local: z.iso.datetime({ local: true }).optional(),
  });
  expect(compileInput(type).jsonSchema.properties.id).toEqual({ type: 'string' });
  const { value } = await parse(
    type,
    '{"id":null,"code":"A","at":"2030-01-01T00:00:00Z","local":"2030-01-01T10:00:00"}',
  );
  expect(value).toMatchObject({ id: expect.any(String), at: new Date('2030-01-01') });
  expect((await parse(type, '{"code":"a"}')).problem).toBe('code: must be upper case');
  expect((await parse(type, '{"code":"A","x":1}')).ok).toBe(false);
});

test('takes valibot through its converter', () => {
  const type = v.object({
    at: v.pipe(v.string(), v.trim(), v.isoDateTime()),
    rest: v.looseObject({}),
  });
  const value = { at: '2030-01-01T10:00', rest: { a: 1 } };
  expect(() => compileInput(type)).toThrow('toStandardJsonSchema');
  expect(parse(toStandardJsonSchema(type), JSON.stringify(value))).toEqual({ ok: true, value });
});

test.each([
  ['{"value":[1]}', [1]],
  ['<think>[2]?</think>\n[1]', [1]],
  ['Here it is:\n```json\n[1]\n```', [1]],
  ['Here it is: [1]', [1]],
  ['[1] or [2]', undefined],
  ['```json\n[1]\n```\n```json\n[2]\n```', undefined],
  ['{"value":[1]', undefined],
  ['<think>maybe [1]', undefined],
])('reads the answer %j', (text, value) => {
  expect(compileAnswer(z.array(z.number())).parse(text, limits).value).toEqual(value);
});

test('closes nested objects, unless they say that they are open', () => {
  const text = '{"o":{"a":1,"b":2}}';
  const nested = (rest) => object({ o: object({ a: { type: 'number' } }, rest) });
  expect(parse(z.object({ o: z.object({ a: z.number() }) }), text).problem).toContain(
    'o.b: is not',
  );
  expect(parse(nested({ additionalProperties: false }), text).problem).toContain('o.b: is not');
  expect(parse(nested({}), text).problem).toContain('o.b: is not');
  const free = object({ o: { type: 'object' } });
  for (const open of [nested({ additionalProperties: true }), free]) {
    expect(parse(open, text).value).toEqual({ o: { a: 1, b: 2 } });
  }
});

test('refuses a long id that an SDK has already rounded, and takes other numbers', () => {
  const read = (number) => parse(object({ n: { type: 'number' } }), `{"n":${number}}`).ok;
  const ids = ['1234567890123456789', '1000000000000000001', '1234567890123456789012345'];
  expect(ids.map((id) => JSON.stringify(JSON.parse(id))).filter(read)).toEqual([]);
  const exact = ['0.0', '-0', '0e0', '9007199254740991', '0.30000000000000004', '1.989e30'];
  expect(exact.filter(read)).toEqual(exact);
});

test('shows OpenAI an object for the items of every array, and no "not" at the root', () => {
  expect(compileInput(plain).jsonSchema.properties.list).toEqual({ type: 'array', items: {} });
  const tuple = object({ p: { type: 'array', prefixItems: [{ type: 'number' }], items: false } });
  expect(compileInput(tuple).jsonSchema.properties.p.items).toEqual({});
  expect([parse(tuple, '{"p":[1]}').ok, parse(tuple, '{"p":[1,2]}').ok]).toEqual([true, false]);
  const negated = object({ a: {} }, { not: { required: ['a'] } });
  expect(compileInput(negated).jsonSchema).not.toHaveProperty('not');
  expect(parse(negated, '{"input":{"a":1}}').ok).toBe(false);
});

test('reads a keyword that is null as unset', () => {
  const schema = object({ a: { const: null, description: null } }, { required: null });
  expect(compileInput(schema).jsonSchema).toEqual(
    object({ a: { const: null } }, { additionalProperties: false }),
  );
});
