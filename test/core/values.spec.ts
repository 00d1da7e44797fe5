import { describe, expect, test } from '@jest/globals';
import { Exclude, Expose, instanceToPlain, Transform, Type } from 'class-transformer';
import { IsBoolean, IsInt, IsString } from 'class-validator';
import { of } from 'rxjs';
import { ann, desk, failure } from '../support/desk.js';

async function toldOf(value) {
  const { model, ask } = await desk({ lookup: { execute: () => value } });
  model.calls('lookup').says('ok');
  await ask();
  return model.lastResults[0];
}
const sent = async (value) => JSON.parse((await toldOf({ value })).content).value;
const refusal = (why) => ({ isError: true, content: expect.stringContaining(why) });

describe('a value that JSON would misstate', () => {
  class Vault {
    #cents = 5;
    label?: string;
    get cents() {
      return this.#cents;
    }
  }
  class Account {
    get balance() {
      return 5;
    }
  }

  test.each([
    [
      'a generator',
      (function* () {
        yield 1;
      })(),
      'an iterator',
    ],
    [
      'an async generator',
      (async function* () {
        yield 1;
      })(),
      'an iterator',
    ],
    ["a map's keys", new Map([[1, 2]]).keys(), 'an iterator'],
    ['an Observable', of(1), 'an Observable'],
    ['a WeakMap', new WeakMap(), '(WeakMap)'],
    ['a WeakRef', new WeakRef({}), '(WeakRef)'],
    ['URLSearchParams', new URLSearchParams('a=1'), '(URLSearchParams)'],
    ['Headers', new Headers({ a: '1' }), '(Headers)'],
    ['private state', new Vault(), '(Vault)'],
    ['only getters', new Account(), '(Account)'],
    ['only inherited fields', Object.create({ a: 1 }), 'no public fields'],
    ['only functions', { total: () => 5 }, 'no public fields'],
    ['a list of functions', [() => 5], 'a function'],
    ['a symbol', Symbol('paid'), 'a symbol'],
    ['a Blob', new Blob(['x']), 'a file'],
    ['too many bytes', Buffer.alloc(3_000_000), 'too large'],
  ])('is refused: %s', async (_, value, why) => {
    expect(await toldOf({ value })).toMatchObject(refusal(why));
  });

  test('a function is no result, and ask() refuses what a tool may not return', async () => {
    expect(await toldOf(() => 5)).toMatchObject(refusal('a function'));
    const { ask, model } = await desk();
    expect((await failure(ask({}, ann, { vault: new Vault() }))).message).toContain('(Vault)');
    expect(model.requests).toEqual([]);
  });

  class Filters {
    status?: string;
    isEmpty() {
      return !this.status;
    }
  }
  const bytes = { type: 'Buffer', data: [1, 2] };

  test.each([
    ['a Buffer', Buffer.from([1, 2]), bytes],
    ['an ArrayBuffer', Uint8Array.of(1, 2).buffer, bytes],
    ['a view', new DataView(Uint8Array.of(0, 1, 2).buffer, 1), bytes],
    ['a vector', Float32Array.of(0.5, 2), [0.5, 2]],
    ['a pattern', /a+/i, '/a+/i'],
    ['a boxed number', Object(5), 5],
    ['an invalid date', new Date(NaN), 'Invalid Date'],
    ['a URL', new URL('https://shop.example/a'), 'https://shop.example/a'],
    ['a map with object keys', new Map([[{ id: 1 }, 'a']]), [[{ id: 1 }, 'a']]],
    [
      'a map with like keys',
      new Map<unknown, number>([
        [1, 1],
        ['1', 2],
      ]),
      [
        [1, 1],
        ['1', 2],
      ],
    ],
    ['data beside a method', { total: 5, next: () => 6 }, { total: 5 }],
    ['an instance with nothing set', new Filters(), {}],
  ])('is sent truthfully: %s', async (_, value, expected) => {
    expect(await sent(value)).toEqual(expected);
  });
});

describe('a validated field with a transform', () => {
  function holding(value, transform, validator = IsString()) {
    class Row {
      @validator @Transform(({ value }) => transform(value)) field = value;
    }
    return new Row();
  }

  test.each([
    ['4111111111111111', (card) => `****${card.slice(-4)}`],
    ['kim@shop.example', (email) => email.replace(/(?<=.)[^@]*@/, '***@')],
    ['secret', () => undefined],
    [52_345, (pay) => Math.floor(pay / 10_000) * 10_000],
    [{ id: 1, key: 'secret' }, ({ id }) => id],
  ])('is masked as instanceToPlain masks %p', async (value, mask) => {
    const row = holding(value, mask);
    expect(await sent(row)).toEqual(instanceToPlain(row));
  });

  test('is not given a second change of unit', async () => {
    const row = holding(1999, (euros) => Math.round(euros * 100), IsInt());
    expect(await sent(row)).toEqual({ field: 1999 });
  });

  test.each([
    ['secret', (text) => btoa(text), IsString()],
    [52_345, (pay) => Math.floor(pay / 1000), IsInt()],
    [true, (text) => text === 'true', IsBoolean()],
    [['a'], (text) => text.split(','), IsString({ each: true })],
  ])('is refused where a mask cannot be told from a conversion: %p', async (value, ...rest) => {
    expect(await toldOf(holding(value, ...rest))).toMatchObject(refusal('toClassOnly'));
  });

  test("is sent as it is where it holds the model's own input", async () => {
    class Search {
      @Transform(({ value }) => `#${value}`) @IsString() tag: string;
    }
    const { model, ask } = await desk({ lookup: { inputType: Search, execute: (input) => input } });
    model.calls('lookup', { tag: 'a' }).says('ok');
    await ask();
    expect(model.lastResults[0].content).toBe('{"tag":"#a"}');
  });
});

describe('hidden fields', () => {
  class User {
    constructor(readonly id = 1) {}
    @Exclude() passwordHash = 'hash';
    @Exclude() keys = ['key'];
    @Transform(({ value }) => `${value.length} digits`) card = '4111';
  }
  const USER = { id: 1, card: '4 digits' };
  const withJson = (fields, toJSON) => Object.assign(new (class Team {})(), fields, { toJSON });

  test('stay hidden in what a toJSON copied, and are masked once', async () => {
    const users = [new User(1), new User(2)];
    const copied = withJson({ users }, () => ({
      users: users.map((user) => Object.assign({}, user)),
    }));
    const plain = withJson({ users }, () => instanceToPlain({ users }));
    const expected = { users: [USER, { ...USER, id: 2 }] };
    expect(await sent([copied, plain])).toEqual([expected, expected]);
  });

  test('are found where a toJSON moved them, or the value is refused', async () => {
    const lead = new User();
    const { keys: _, ...scalars } = lead;
    expect(await sent(withJson({ lead }, () => ({ boss: scalars })))).toEqual({ boss: USER });
    const moved = withJson({ lead }, () => ({ boss: Object.assign({}, lead) }));
    expect(await toldOf(moved)).toMatchObject(refusal('"keys"'));
  });

  test('include those of the class that @Type names, as in instanceToPlain', async () => {
    @Exclude()
    class PublicUser {
      @Expose() id: number;
    }
    const discriminator = { property: 'kind', subTypes: [{ name: 'user', value: User }] };
    class Post {
      @Type(() => PublicUser) author = new User();
      @Type(() => Object, { discriminator }) editor = { kind: 'user', passwordHash: 'hash' };
    }
    expect(await sent(new Post())).toEqual({ author: { id: 1 }, editor: { kind: 'user' } });
  });
});

describe('collections', () => {
  class Member {
    name = 'Kim';
    @Exclude() pin = '1234';
    toString() {
      return `${this.name} ${this.pin}`;
    }
  }

  test("a map's keys keep their hidden fields hidden, whatever their toString says", async () => {
    expect(await sent(new Map([[new Member(), 1]]))).toEqual([[{ name: 'Kim' }, 1]]);
    expect(await sent(new Map([[[new Member(), 2], 1]]))).toEqual([[[{ name: 'Kim' }, 2], 1]]);
    expect(await sent(new Map([[new Date(5), 1]]))).toEqual({ '1970-01-01T00:00:00.005Z': 1 });
  });

  test("a collection's own toJSON applies, and so do the rules of its items", async () => {
    class Keys extends Map<string, string> {
      toJSON() {
        return [...this.keys()];
      }
    }
    class Page extends Array<Member> {
      toJSON() {
        return { total: 50, rows: Array.from(this, (each) => Object.assign({}, each)) };
      }
    }
    class First extends Array<number> {
      toJSON() {
        return this.slice(0, 1);
      }
    }
    expect(await sent(new Keys([['bank', 'sk-1']]))).toEqual(['bank']);
    expect(await sent(Page.of(new Member()))).toEqual({ total: 50, rows: [{ name: 'Kim' }] });
    expect(await sent(First.of(1, 2))).toEqual([1]);
  });
});
