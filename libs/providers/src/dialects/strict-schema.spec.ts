import { expect, test } from '@jest/globals';
import { toStrictJsonSchema } from 'openai/lib/transform';
import { z } from 'zod';
import { compileInput } from '#core';
import { toStrictSchema } from './strict-schema.js';

const object = (properties) => ({ type: 'object', properties });
const parse = (type, text) => compileInput(type).parse(text, { maxBytes: 1000, maxDepth: 8 });

test('converts to strict schemas whose output parses', () => {
  const member = (by) => z.object({ by: z.literal(by), n: z.number().min(1).optional() });
  const type = z.object({ pay: z.discriminatedUnion('by', [member('a'), member('b')]) });
  const { jsonSchema } = compileInput(type);
  const { schema } = toStrictSchema(jsonSchema, 'openai');
  expect(toStrictJsonSchema(schema)).toEqual(schema);
  expect(parse(type, '{"pay":{"by":"b","n":null}}').value).toEqual({ pay: { by: 'b' } });
  const anthropic = toStrictSchema(jsonSchema, 'anthropic');
  expect(anthropic).toMatchObject({ optionalCount: 2, unionCount: 1 });
  expect(anthropic.schema.properties.pay.anyOf[0].properties.n).toEqual({
    type: 'number',
    description: '(minimum: 1)',
  });
});

test('says why a schema cannot be strict', () => {
  const closed = (properties) => compileInput(object(properties)).jsonSchema;
  expect(toStrictSchema(closed({ m: { type: 'object' } }), 'openai').reason).toContain(
    '"m" is a map',
  );
  expect(toStrictSchema(closed({ r: { $ref: '#' } }), 'anthropic').reason).toContain('recursive');
});

test('gives each type of a strict enum its own branch', () => {
  const schema = object({ e: { type: ['string', 'null'], enum: ['a', null] } });
  expect(toStrictSchema(schema, 'anthropic').schema.properties.e).toEqual({
    anyOf: [{ type: 'string', enum: ['a'] }, { type: 'null' }],
  });
});
