import { expect, test } from '@jest/globals';
import { ApiProperty, PartialType, PickType } from '@nestjs/swagger';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { Exclude, Expose, plainToInstance, Transform, Type } from 'class-transformer';
import * as cv from 'class-validator';
import fc from 'fast-check';
import { compileAnswer, compileInput, FunctionParameter } from './index.js';

const limits = { maxBytes: 100_000, maxDepth: 32 };
const parse = async (type, value) => compileInput(type).parse(JSON.stringify(value), limits);

enum Level {
  Low,
  High,
}
class Card {
  @cv.Length(4, 4) last4: string;
}
class Bank {
  @cv.IsIBAN() iban: string;
}
class Line {
  @FunctionParameter({ description: 'Stock code', required: true }) sku: string;
  @ApiProperty({ description: 'How many' }) @cv.IsInt() @cv.Min(1) count: number;
}
class Order {
  @FunctionParameter({ items: Line }) lines: Line[];
  @cv.IsEnum(Level) level: Level = Level.Low;
  @FunctionParameter({ type: 'integer' }) limit = 10;
  @FunctionParameter({ type: 'number' }) stamp = Date.now();
  @cv.IsOptional() @cv.IsDate() due?: Date;
  @cv.IsOptional() @cv.IsString() note?: string | null;
  @cv.IsOptional() @cv.Matches(/^a+$/i, { each: true }) tags?: string[];
  @cv.IsOptional()
  @Expose({ name: 'promo_code' })
  @Transform(({ value }) => value?.trim())
  @cv.IsNotEmpty()
  promo?: string;
  @Exclude() @cv.IsOptional() admin?: boolean;
  @cv.IsOptional()
  @Type(() => Object, {
    discriminator: {
      property: 'by',
      subTypes: [
        { name: 'card', value: Card },
        { name: 'bank', value: Bank },
      ],
    },
  })
  pay?: Card | Bank;
}

test('builds instances, with defaults, dates, transforms and unions', async () => {
  const { value } = await parse(Order, {
    lines: '[{"sku":"a","count":2}]',
    limit: null,
    note: null,
    tags: ['Aa'],
    promo_code: ' X ',
    due: '2030-01-01T00:00:00Z',
    pay: { by: 'card', last4: '1234' },
  });
  expect(value).toMatchObject({
    level: 0,
    limit: 10,
    note: null,
    promo: 'X',
    due: new Date('2030-01-01'),
  });
  expect(value.lines[0]).toBeInstanceOf(Line);
  expect(value.pay).toBeInstanceOf(Card);
});

test('shows constant defaults only, and descriptions', () => {
  const { properties } = compileInput(Order).jsonSchema;
  expect(properties.limit).toEqual({ type: 'integer', default: 10 });
  expect(properties.level).toEqual({ type: 'integer', enum: [0, 1], default: 0 });
  expect(properties.stamp).toEqual({ type: 'number' });
  expect(properties.lines.items.properties.count.description).toBe('How many');
});

test.each([
  [{ lines: [{ sku: 'a' }] }, 'lines[0].count: is required and must be an integer'],
  [{ lines: [[]] }, 'lines[0]: must be an object'],
  [{ admin: true }, 'admin: is not a known field'],
  [{ level: 'Low' }, 'level: must be one of 0, 1'],
  [{ tags: ['b'] }, 'tags: each value in tags must match'],
  [{ promo_code: ' ' }, 'promo_code: should not be empty'],
  [{ due: '2016-12-31T23:59:60Z' }, 'due: must be a date'],
  [{ pay: { by: 'cash' } }, 'pay: must be an object with by "card" or an object with by "bank"'],
  [{ pay: { by: 'card', last4: '1' } }, 'pay.last4: must not have fewer than 4'],
  [{ pay: { by: 'bank', iban: 'x' } }, 'pay.iban: must be an IBAN'],
])('refuses %j', async (fields, problem) => {
  expect((await parse(Order, { lines: [], ...fields })).problem).toContain(problem);
});

test('follows mapped and recursive classes', async () => {
  class Patch extends PartialType(Line) {}
  class Sku extends PickType(Line, ['sku']) {}
  class Tree {
    @FunctionParameter({ items: () => Tree }) children: Tree[];
  }
  expect((await parse(Patch, {})).ok).toBe(true);
  expect((await parse(Patch, { count: 0 })).ok).toBe(false);
  expect(compileInput(Sku).jsonSchema.required).toEqual(['sku']);
  const { value } = await compileAnswer([Tree]).parse('[{"children":[{"children":[]}]}]', limits);
  expect(value[0].children[0]).toBeInstanceOf(Tree);
});

test('runs conditional and async validators', async () => {
  class Refund {
    @cv.ValidateBy({ name: 'exists', validator: { validate: async (id) => id === 'o1' } })
    id: string;
    @cv.ValidateIf((refund) => refund.id === 'o1') @cv.IsString() reason?: string;
  }
  expect((await parse(Refund, { id: 'o2' })).problem).toBe('id: must pass the exists check');
  expect((await parse(Refund, { id: 'o1' })).problem).toBe('reason: must be a string');
  expect((await parse(Refund, { id: 'o1', reason: 'late' })).ok).toBe(true);
});

test('names every field whose type cannot be known', () => {
  class Vague {
    @FunctionParameter() n = 3;
    @FunctionParameter() list: string[];
    bare: string;
  }
  expect(() => compileInput(Vague)).toThrow(/Vague\.n [^]*items of Vague\.list[^]*Vague\.bare/);
  for (const type of [Object, String, Array, Promise]) {
    expect(() => compileInput(type)).toThrow('The input type is');
  }
});

test('the advertised schema, the parser and class-validator agree on generated DTOs', () => {
  const small = fc.integer({ min: -1, max: 4 });
  const word = fc.string({ unit: fc.constantFrom('a', 'b', '😀'), maxLength: 4 });
  const kinds = [
    [word, (o) => [cv.IsString(o), cv.Length(1, 3, o)]],
    [word, (o) => [cv.Matches(/^a/, o)]],
    [small, (o) => [cv.IsInt(o), cv.Min(0, o), cv.Max(3, o)]],
    [small.map((n) => n / 2), (o) => [cv.IsPositive(o)]],
    [fc.boolean(), (o) => [cv.IsBoolean(o)]],
    [small, (o) => [cv.IsEnum(Level, o)]],
    [
      fc.record({ last4: word.map((w) => `ab${w}`) }),
      (o) => [cv.ValidateNested(o), Type(() => Card)],
    ],
  ];
  const field = fc.tuple(fc.constantFrom(...kinds), fc.boolean(), fc.boolean());
  const cases = fc.array(field, { minLength: 1, maxLength: 3 }).chain((fields) => {
    const values = fields.map(([[value], each], index) => [
      `f${index}`,
      fc.oneof(
        { weight: 8, arbitrary: each ? fc.array(value, { maxLength: 2 }) : value },
        fc.constantFrom(undefined, 'false', 1.5, [], {}),
      ),
    ]);
    const extra = fc.constantFrom(undefined, undefined, undefined, 1);
    const value = fc.record({ ...Object.fromEntries(values), extra });
    return fc.tuple(fc.constant(fields), fc.array(value, { minLength: 15, maxLength: 15 }));
  });
  const ajv = new Ajv2020();
  const verdicts = [];
  const agree = ([fields, values]) => {
    class Dto {}
    for (const [index, [[, decorators], each, optional]] of fields.entries()) {
      const all = [...decorators({ each }), each && cv.IsArray(), optional && cv.IsOptional()];
      for (const decorate of all.filter(Boolean)) decorate(Dto.prototype, `f${index}`);
    }
    const schema = compileInput(Dto);
    const fits = ajv.compile(schema.jsonSchema);
    for (const text of values.map((value) => JSON.stringify(value))) {
      const { ok, value } = schema.parse(text, limits);
      verdicts.push(ok);
      expect(ok).toBe(fits(JSON.parse(text)));
      expect(value).toEqual(ok ? plainToInstance(Dto, JSON.parse(text)) : undefined);
      expect(ok ? cv.validateSync(value) : []).toEqual([]);
    }
  };
  fc.assert(fc.property(cases, agree), { seed: 5, numRuns: 60 });
  expect(verdicts.filter(Boolean).length).toBeGreaterThan(100);
  expect(verdicts.filter((ok) => !ok).length).toBeGreaterThan(100);
});
