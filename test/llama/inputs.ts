import 'reflect-metadata';
import * as validators from 'class-validator';
import { z } from 'zod';
import { AWKWARD_SCHEMAS } from '../support/awkward-schemas.js';

/** The field's type and the decorator's arguments, where they are not a string and none. */
const USES: Record<string, [type: unknown, ...args: unknown[]][]> = {
  ArrayContains: [[Array, ['a']]],
  ArrayMaxSize: [
    [Array, 3],
    [Array, 5000],
  ],
  ArrayMinSize: [[Array, 1]],
  ArrayNotContains: [[Array, ['a']]],
  ArrayNotEmpty: [[Array]],
  ArrayUnique: [[Array]],
  Contains: [[String, 'a']],
  Equals: [[String, 'a"b']],
  IsArray: [[Array]],
  IsBoolean: [[Boolean]],
  IsByteLength: [[String, 1, 5000]],
  IsDate: [[Date]],
  IsDivisibleBy: [[Number, 5]],
  IsEnum: [
    [String, { A: 'a', B: 'b' }],
    [Number, { A: 0, B: 1 }],
  ],
  IsHash: [[String, 'sha256']],
  IsIP: [[String], [String, 4], [String, 6]],
  IsIdentityCard: [[String, 'ES']],
  IsIn: [[String, ['a', 'b']]],
  IsInstance: [[Date, Date]],
  IsInt: [[Number]],
  IsNegative: [[Number]],
  IsNotEmptyObject: [[Object]],
  IsNotIn: [[String, ['a']]],
  IsNumber: [[Number], [Number, { maxDecimalPlaces: 2 }]],
  IsObject: [[Object]],
  IsPassportNumber: [[String, 'US']],
  IsPositive: [[Number]],
  IsPostalCode: [[String, 'US']],
  Length: [
    [String, 1, 9],
    [String, 1, 2000],
  ],
  Matches: [/[a-z]+/, /^\d+$/, /^[\w\-.]+$/, /^[\p{L} ]+$/u, /^(?=a).+$/, /^a\/b$/, /^a$/i].map(
    (pattern) => [String, pattern],
  ),
  Max: [
    [Number, 10],
    [Number, 1e30],
  ],
  MaxDate: [[Date, new Date(0)]],
  MaxLength: [
    [String, 9],
    [String, 500],
    [String, 5000],
  ],
  Min: [
    [Number, -1.5],
    [Number, -1e30],
  ],
  MinDate: [[Date, new Date(0)]],
  MinLength: [
    [String, 1],
    [String, 3000],
  ],
  NotContains: [[String, 'a']],
  NotEquals: [[String, 'a']],
};

const RULE = /^(Is[A-Z]|Array[A-Z]|M(in|ax)|Length|Matches|(Not)?(Contains|Equals))/;

function dtoWith(name: string, type: unknown, args: unknown[]) {
  class Dto {}
  Reflect.defineMetadata('design:type', type, Dto.prototype, 'value');
  Reflect.get(validators, name)(...args)(Dto.prototype, 'value');
  if (type === Array) validators.IsString({ each: true })(Dto.prototype, 'value');
  return Dto;
}

/** A DTO for each rule that class-validator exports. */
const dtos = Object.keys(validators)
  .filter((name) => RULE.test(name) && !name.endsWith('Constraint'))
  .flatMap((name) =>
    (USES[name] ?? [[String]]).map(([type, ...args], i) => [
      `${name}_${i}`,
      dtoWith(name, type, args),
    ]),
  );

const ZOD_FORMATS = `base64 base64url cidrv4 cidrv6 cuid cuid2 e164 email emoji guid hex hostname
  httpUrl ipv4 ipv6 jwt ksuid mac nanoid ulid url uuid uuidv4 uuidv6 uuidv7 xid
  int int32 uint32 float32 float64`.split(/\s+/);

const zodTypes = Object.entries({
  ...Object.fromEntries(ZOD_FORMATS.map((name) => [name, Reflect.get(z, name)()])),
  date: z.iso.date(),
  time: z.iso.time(),
  datetime: z.iso.datetime(),
  offset: z.iso.datetime({ offset: true, local: true }),
  duration: z.iso.duration(),
  hash: z.hash('sha256'),
  affixes: z.string().startsWith('a').endsWith('z').includes('m'),
  lowercase: z.string().lowercase(),
  uppercase: z.string().uppercase(),
  template: z.templateLiteral(['id-', z.number()]),
  tuple: z.tuple([z.string(), z.int().positive()]),
  record: z.record(z.enum(['a', 'b']), z.boolean()),
  nullable: z.email().nullable().optional(),
}).map(([name, value]) => [`zod_${name}`, z.object({ value })]);

const schemas = Object.entries(AWKWARD_SCHEMAS).map(([name, [schema]]) => [
  name.replaceAll(' ', '_'),
  schema,
]);

/** Input types by the name of the tool that takes each. */
export const INPUT_TYPES = [...dtos, ...zodTypes, ...schemas] as [string, object][];
