import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { toStrictJsonSchema } from 'openai/lib/transform';
import { compileInput, wireName } from '../../libs/core/src/schema/index.js';
import { renameCall } from '../../libs/providers/src/dialects/renaming.js';
import { fitSchema } from '../../libs/providers/src/dialects/fit-schema.js';
import { dialectOf } from '../../libs/providers/src/dialects/vendors.js';
import { toStrictSchema } from '../../libs/providers/src/dialects/strict-schema.js';
import { corpusPath } from '../support/corpus.js';

const read = (...parts) => readFileSync(corpusPath(...parts), 'utf8');
const lines = (...parts) =>
  read(...parts)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const parse = (schema, value) =>
  compileInput(schema).parse(JSON.stringify(value), { maxBytes: 100_000, maxDepth: 32 });

const cases = lines('bfcl', 'cases.jsonl');
const calls = cases.flatMap(({ id, tools, calls }) =>
  calls.map(({ name, arguments: input }) => ({
    id,
    input,
    schema: tools.find((tool) => tool.name === name).parameters,
  })),
);

test('every BFCL call parses to its own arguments', () => {
  expect(calls).toHaveLength(1971);
  expect(calls.map(({ id, schema, input }) => [id, parse(schema, input)])).toEqual(
    calls.map(({ id, input }) => [id, { ok: true, value: input }]),
  );
});

test('no mutant of a BFCL call parses', () => {
  const accepted = calls.flatMap(({ id, schema, input }) => {
    const changes = [
      ...(schema.required ?? []).map((name) => [name, undefined]),
      ...Object.entries(schema.properties).flatMap(([name, field]) => [
        ...(field.type ? [[name, field.type === 'string' ? 7 : 'seven']] : []),
        ...(field.enum ? [[name, 'not listed']] : []),
      ]),
      ['not_a_field', 1],
    ];
    return changes
      .filter(([name, value]) => parse(schema, { ...input, [name]: value }).ok)
      .map(([name]) => [id, name]);
  });
  expect(accepted).toEqual([]);
}, 120_000);

test('wire names are legal and distinct, and the OpenAI SDK leaves strict schemas as they are', () => {
  for (const { tools } of cases) {
    const names = tools.map(({ name }) => wireName(name));
    expect(new Set(names).size).toBe(new Set(tools.map(({ name }) => name)).size);
    expect(names.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([]);
  }
  const strict = calls.flatMap(
    ({ schema }) => toStrictSchema(compileInput(schema).jsonSchema, 'openai').schema ?? [],
  );
  expect(strict.length).toBeGreaterThan(1800);
  expect(strict.map((schema) => toStrictJsonSchema(schema))).toEqual(strict);
});

test.each(['my-model', 'gemini-3-flash'])(
  'every BFCL call fits what %s is shown',
  (model) => {
    const misfits = calls.filter(({ schema, input }) => {
      const fitted = fitSchema(
        compileInput(schema).jsonSchema,
        dialectOf(undefined, model).schemas,
      );
      const call = renameCall({ arguments: JSON.stringify(input) }, { fields: fitted.renames });
      return !parse(fitted.schema, JSON.parse(call.arguments)).ok;
    });
    expect(misfits).toEqual([]);
  },
  120_000,
);

test('every airline call parses to its own arguments, but for one with undeclared fields', () => {
  const tools = JSON.parse(read('airline', 'tools.json'));
  const recorded = lines('airline', 'conversations.jsonl')
    .flatMap(({ messages }) => messages.flatMap((message) => message.tool_calls ?? []))
    .map((call) => [
      tools.find(({ name }) => name === call.function.name).parameters,
      JSON.parse(call.function.arguments),
    ]);
  expect(recorded).toHaveLength(888);
  const parsed = recorded.map(([schema, input]) => parse(schema, input));
  const refused = parsed.findIndex(({ ok }) => !ok);
  expect(parsed[refused].problem).toContain('flights[0].origin: is not a known field');
  expect(parsed.toSpliced(refused, 1)).toEqual(
    recorded.toSpliced(refused, 1).map(([, value]) => ({ ok: true, value })),
  );
});
