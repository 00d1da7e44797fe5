import { expect, test } from '@jest/globals';
import { Exclude, plainToInstance, Transform, Type } from 'class-transformer';
import * as cv from 'class-validator';
import { compileInput } from './index.js';

const limits = { maxBytes: 100_000, maxDepth: 32 };
const parse = async (type, value) => compileInput(type).parse(JSON.stringify(value), limits);

class Card {
  @cv.Length(4, 4) last4: string;
}
class Bank {
  @cv.IsIBAN() iban: string;
}
@cv.ValidatorConstraint()
class HasContact {
  validate = (_, { object }) => Boolean(object.email ?? object.phone);
}
class Contact {
  @cv.IsOptional() @cv.IsString() email?: string;
  @cv.IsOptional() @cv.IsString() phone?: string;
}

test('a validator on a getter judges the input', async () => {
  class Range {
    @cv.IsInt() from: number;
    @cv.IsInt() to: number;
    @cv.Min(1) get span() {
      return this.to - this.from;
    }
  }
  expect((await parse(Range, { from: 5, to: 1 })).problem).toContain('span:');
  expect((await parse(Range, { from: 1, to: 5 })).ok).toBe(true);
});

test('so does a custom validator on a hidden field, or on the class', async () => {
  class OnField extends Contact {
    @Exclude() @cv.Validate(HasContact) rule?: never;
    @Exclude() @cv.IsString() tenantId: string;
  }
  class OnClass extends Contact {}
  cv.registerDecorator({ target: OnClass, propertyName: undefined, validator: HasContact });
  for (const type of [OnField, OnClass]) {
    expect((await parse(type, {})).problem).toContain('HasContact');
    expect((await parse(type, { phone: '1' })).ok).toBe(true);
  }
});

test('instances that a transform makes are validated', async () => {
  class Payment {
    @cv.IsObject()
    @cv.ValidateNested()
    @Transform(({ value }) => plainToInstance('last4' in value ? Card : Bank, value))
    method: Card | Bank;
  }
  expect((await parse(Payment, { method: { last4: '1' } })).problem).toContain('method.last4:');
  expect((await parse(Payment, { method: { last4: '1234' } })).value.method).toBeInstanceOf(Card);
});

test('an initialiser or a validator shows that a field with no usable type is an array', () => {
  class Lists {
    @cv.ValidateNested({ each: true }) @Type(() => Card) cards = [];
    @cv.IsOptional() @Type(() => Number) @cv.IsInt({ each: true }) ids?: number[] | null;
  }
  expect(compileInput(Lists).jsonSchema.properties).toMatchObject({
    cards: { type: 'array', items: { required: ['last4'] } },
    ids: { type: 'array', items: { type: 'integer' } },
  });
});

test('fields that would reach the tool as something else stop start-up', () => {
  class Risky {
    @cv.ValidateNested({ each: true }) @Type(() => Card) cards: Card[] | null;
    @cv.ValidateNested() @Type(({ object }) => (object.cards ? Card : Bank)) method: Card | Bank;
    @cv.IsObject() @cv.ValidateNested({ each: true }) @Type(() => Card) byId: Map<string, Card>;
    @cv.ArrayMaxSize(3) @cv.IsString({ each: true }) tags: Set<string>;
    @Transform(({ value }) => value === 'true') @cv.IsBoolean() dryRun: boolean;
    @Transform(({ value }) => String(value) === 'true') @cv.IsBoolean() fine: boolean;
  }
  const compile = () => compileInput(Risky);
  for (const field of ['cards', 'method', 'byId', 'tags', 'dryRun']) {
    expect(compile).toThrow(`Risky.${field} `);
  }
  expect(compile).not.toThrow('Risky.fine');
});

test('a Set is built from an array, and its items are validated', async () => {
  class Wallet {
    @cv.ValidateNested({ each: true }) @Type(() => Card) cards: Set<Card>;
    @cv.IsAlpha(undefined, { each: true }) tags: Set<string>;
  }
  const { value } = await parse(Wallet, { cards: [{ last4: '1234' }], tags: ['a', 'a'] });
  expect(value).toEqual({ cards: new Set([{ last4: '1234' }]), tags: new Set(['a']) });
  expect((await parse(Wallet, { cards: [], tags: ['1'] })).problem).toContain('tags:');
});

test.each([{}, { n: 6 }, { n: 1 }, { n: 6, iban: 'x' }])(
  'groups give %j the verdict of class-validator without groups',
  async (input) => {
    class Grouped {
      @cv.IsOptional({ groups: ['update'] }) @cv.IsIBAN({ groups: ['create'] }) iban: string;
      @cv.Min(5, { groups: ['create'] }) n: number;
    }
    const errors = await cv.validate(plainToInstance(Grouped, input));
    expect((await parse(Grouped, input)).ok).toBe(errors.length === 0);
  },
);

test.each([
  [{ live: true }, 'card: is required'],
  [{ live: true, card: [] }, 'card: must be an object'],
  [{ live: 'false', card: { last4: '1234' } }, 'live: must be a boolean'],
])('refuses %j, which validators or implicit conversion would let by', async (input, problem) => {
  class Charge {
    @cv.ValidateNested() @Type(() => Card) card: Card;
    @Type(() => Boolean) @cv.IsBoolean() live: boolean;
  }
  expect((await parse(Charge, input)).problem).toContain(problem);
});
