import { Ajv2020, type Options } from 'ajv/dist/2020.js';
import { fullFormats } from 'ajv-formats/dist/formats.js';
import { stringify } from 'safe-stable-stringify';
import { toRegExp } from './patterns.js';

/** Each schema gets an Ajv of its own, so that schemas share no ids and can be collected. */
export function createAjv(options: Options = {}): Ajv2020 {
  return new Ajv2020({
    strict: false,
    logger: false,
    meta: false,
    validateSchema: false,
    ownProperties: true,
    inlineRefs: false,
    formats: fullFormats,
    code: { regExp: Object.assign((pattern: string) => toRegExp(pattern), { code: 'toRegExp' }) },
    ...options,
  })
    .removeKeyword('multipleOf')
    .addKeyword({
      keyword: 'multipleOf',
      type: 'number',
      errors: false,
      validate: isMultiple,
      error: { message: ({ schema }) => `must be a multiple of ${schema}` },
    })
    .removeKeyword('uniqueItems')
    .addKeyword({
      keyword: 'uniqueItems',
      type: 'array',
      errors: false,
      validate: (wanted: boolean, items: unknown[]) => !wanted || areUnique(items),
      error: { message: 'must not repeat an item' },
    });
}

/** Ajv divides exactly, so it holds that 19.99 is no multiple of 0.01. */
function isMultiple(step: number, value: number): boolean {
  if (Number.isInteger(step)) return value % step === 0;
  const quotient = value / step;
  return Math.abs(quotient - Math.round(quotient)) <= 2 * Number.EPSILON * Math.abs(quotient);
}

/** Ajv compares every pair of objects, which is quadratic. */
function areUnique(items: unknown[]): boolean {
  return new Set(items.map((item) => stringify(item))).size === items.length;
}
