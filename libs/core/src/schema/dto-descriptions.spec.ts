import { expect, test } from '@jest/globals';
import { ApiProperty } from '@nestjs/swagger';
import * as cv from 'class-validator';
import { fingerprint } from '../shared/values/canonical.js';
import { compileInput } from './index.js';

const accepts = async (type, value) =>
  (await compileInput(type).parse(JSON.stringify(value), { maxBytes: 1000, maxDepth: 8 })).ok;

test.each([
  [cv.IsDecimal(), 'A decimal number as text, with decimal places or none.', '1.5'],
  [
    cv.IsDecimal({ decimal_digits: '2', force_decimal: true }, { message: 'Wrong!' }),
    'A decimal number as text, with 2 decimal places.',
    '1.50',
  ],
  [
    cv.IsCurrency({ symbol: '€', require_symbol: true, allow_negatives: false }),
    'An amount of money as text, with 2 digits after "." or no decimals, and "€" before it, and no minus sign.',
    '€1.50',
  ],
  [
    cv.IsStrongPassword({ minLength: 4, minSymbols: 0 }),
    'At least 4 characters. The least of each kind: lower case 1, upper case 1, digits 1, symbols 0.',
    'aB1c',
  ],
  [cv.IsByteLength(2), 'At least 2 bytes in UTF-8.', 'å'],
  [cv.IsAlpha('nb-NO'), 'Only letters for nb-NO.', 'å'],
  [cv.IsPostalCode('NO'), 'A postal code for NO.', '0150'],
  [cv.IsPhoneNumber(), 'A phone number that starts with + and its country code.', '+4722334455'],
  [cv.IsNumberString({ no_symbols: true }), 'Only digits.', '12'],
  [cv.IsUrl({ protocols: ['https'] }), 'A URL whose scheme is https.', 'https://shop.example'],
  [cv.Contains('@'), 'Must contain "@".', 'a@'],
  [cv.IsIBAN(), 'Must be an IBAN.', 'NO9386011117947'],
])('a validator is described by its rule (%#)', async (validator, description, good) => {
  class Input {
    @validator field: string;
  }
  expect(compileInput(Input).jsonSchema.properties.field).toEqual({ type: 'string', description });
  expect(await accepts(Input, { field: good })).toBe(true);
});

test("Swagger's examples are shown, and its bounds hold", async () => {
  class Input {
    @ApiProperty({ minimum: 0, exclusiveMinimum: true, maximum: 500, example: 40 })
    @cv.Max(100)
    amount: number;
    @ApiProperty({ type: [String], maxItems: 2, maxLength: 3, examples: { one: { value: 'a' } } })
    tags: string[];
  }
  expect(compileInput(Input).jsonSchema.properties).toEqual({
    amount: { type: 'number', exclusiveMinimum: 0, maximum: 100, examples: [40] },
    tags: {
      type: 'array',
      items: { type: 'string', maxLength: 3 },
      maxItems: 2,
      examples: [['a']],
    },
  });
  expect(await accepts(Input, { amount: 0, tags: [] })).toBe(false);
});

test('an example, which may be computed, is no part of what an approval is bound to', () => {
  const printOf = (options) => {
    class Input {
      @ApiProperty(options) at: string;
    }
    return fingerprint(compileInput(Input).jsonSchema);
  };
  expect(printOf({ example: new Date() })).toBe(printOf({}));
  expect(printOf({ maxLength: 9 })).not.toBe(printOf({}));
});

test("the CLI plugin's descriptions and examples are shown, but not its guesses at bounds", () => {
  class Base {
    @cv.IsPositive() amount: number;
    @ApiProperty({ description: 'By hand' }) note: string;
    // What the plugin compiles into a class.
    static _OPENAPI_METADATA_FACTORY() {
      return {
        amount: { required: true, description: 'In euros', example: 0.5, minimum: 1 },
        note: { required: true, description: 'From a comment' },
      };
    }
  }
  expect(compileInput(class extends Base {}).jsonSchema.properties).toEqual({
    amount: { type: 'number', exclusiveMinimum: 0, description: 'In euros', examples: [0.5] },
    note: { type: 'string', description: 'By hand' },
  });
});
