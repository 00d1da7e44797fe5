import { describe, expect, test } from '@jest/globals';
import { ApiHideProperty, ApiProperty, PartialType, PickType } from '@nestjs/swagger';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as cv from 'class-validator';
import * as v from 'valibot';
import { z } from 'zod';
import { compileAnswer, compileInput } from './index.js';

const limits = { maxBytes: 100_000, maxDepth: 32 };
const parse = async (type, value) => compileInput(type).parse(JSON.stringify(value), limits);
const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const text = { type: 'string' };

describe('a field that only the server sets', () => {
  class Account {
    @cv.IsString() name: string;
    @ApiHideProperty() @cv.IsString() tenantId: string;
  }
  class Documented {
    @cv.IsString() name: string;
    @ApiProperty({ readOnly: true }) tenantId: string;
    @ApiHideProperty() createdBy: string;
  }
  const readOnly = { ...text, readOnly: true };
  const fields = { name: text, tenantId: readOnly };
  const zodId = z.string().meta({ readOnly: true });
  const valibotId = v.optional(v.pipe(v.string(), v.metadata({ readOnly: true })));

  test.each([
    ['@ApiHideProperty()', Account],
    ['readOnly in @ApiProperty()', Documented],
    ['a subclass', class extends Account {}],
    ['a mapped type', class extends PartialType(PickType(Account, ['name', 'tenantId'])) {}],
    ['JSON Schema', object(fields, { required: ['name', 'tenantId'] })],
    [
      'a reference',
      object({ name: text, tenantId: { $ref: '#/$defs/Id' } }, { $defs: { Id: readOnly } }),
    ],
    ['zod', z.object({ name: z.string(), tenantId: zodId.optional() })],
    ['zod, refined', z.object({ name: z.string(), tenantId: zodId.min(1).nullish() })],
    ['valibot', toStandardJsonSchema(v.object({ name: v.string(), tenantId: valibotId }))],
  ])('is neither offered nor accepted: %s', async (_, type) => {
    expect(JSON.stringify(compileInput(type).jsonSchema)).not.toMatch(
      /tenantId|createdBy|toolgate/,
    );
    expect((await parse(type, { name: 'a' })).value).toEqual({ name: 'a' });
    expect((await parse(type, { name: 'a', tenantId: 't2' })).problem).toMatch(/^tenantId: is not/);
  });

  test.each([
    ['an open object', object(fields, { additionalProperties: true })],
    [
      'an intersection',
      { allOf: [object(fields), object({ tenantId: text }, { required: ['tenantId'] })] },
    ],
    ['a union', { anyOf: [object(fields), text] }],
  ])('is refused in %s, at depth', async (_, inner) => {
    const type = object({ list: { type: 'array', items: inner } });
    expect((await parse(type, { list: [{ name: 'a' }] })).ok).toBe(true);
    const { problem } = await parse(type, { list: [{ name: 'a', tenantId: 't2' }] });
    expect(problem).toContain('list[0].tenantId: is not');
  });

  test('keeps its default, and stops start-up if a library would demand it', async () => {
    const type = z.object({ tenantId: zodId.default('t1') });
    expect((await parse(type, {})).value).toEqual({ tenantId: 't1' });
    expect(() => compileInput(z.object({ tenantId: zodId }))).toThrow('read-only and required');
  });

  test("is not what zod's readonly() means, and is still part of an answer", async () => {
    const frozen = z.object({ tags: z.array(z.string()).readonly() });
    expect((await parse(frozen, { tags: ['a'] })).value).toEqual({ tags: ['a'] });
    expect(compileAnswer(Account).jsonSchema.required).toEqual(['name', 'tenantId']);
    expect(compileAnswer(z.object({ id: zodId })).jsonSchema.properties).toEqual({ id: readOnly });
  });
});

describe('a field that a JSON Schema does not declare', () => {
  const payee = object({ iban: text });
  const named = object({ to: object({ name: text }) });

  test.each([
    ['a nested object', object({ to: payee })],
    ['a reference', object({ to: { $ref: '#/$defs/To' } }, { $defs: { To: payee } })],
    ['a union', object({ to: { anyOf: [payee, { type: 'null' }] } })],
    ["a record's value", { type: 'object', additionalProperties: payee }],
    ['an object that two parts describe', { allOf: [object({ to: payee }), named] }],
    [
      'an object that a condition adds',
      object({}, JSON.parse(`{"if":{},"then":${JSON.stringify(object({ to: payee }))}}`)),
    ],
  ])('is refused in %s', async (_, type) => {
    expect((await parse(type, { to: { iban: 'a' } })).value).toEqual({ to: { iban: 'a' } });
    const { problem } = await parse(type, { to: { iban: 'a', feeWaived: true } });
    expect(problem).toContain('to.feeWaived: is not a known field');
  });

  test('is taken where either part declares it, or says that the object is open', async () => {
    const value = { to: { iban: 'a', name: 'b' } };
    const open = object({ to: { additionalProperties: true } });
    for (const other of [named, open]) {
      expect((await parse({ allOf: [object({ to: payee }), other] }, value)).value).toEqual(value);
    }
  });
});
