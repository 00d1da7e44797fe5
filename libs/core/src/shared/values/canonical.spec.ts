import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { canonical, sameJson } from './canonical.js';

// Few keys and leaves, so that many pairs are equal or nearly so.
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(null, 0, -0, '0'),
    fc.array(tie('value'), { maxLength: 2 }),
    fc.dictionary(
      fc.constantFrom('0', 'a', '__proto__', 'length'),
      fc.option(tie('value'), { nil: undefined, freq: 2 }),
      { maxKeys: 2 },
    ),
  ),
}));

test('two values are the same JSON exactly if their canonical texts are', () => {
  const values = fc.sample(value, { seed: 7, numRuns: 400 });
  const wrong = values.flatMap((a) =>
    values.filter((b) => sameJson(a, b) !== (canonical(a) === canonical(b))).map((b) => [a, b]),
  );
  expect(wrong).toEqual([]);
  expect(sameJson({ a: 1, b: [{}], c: undefined }, { b: [{}], a: 1 })).toBe(true);
});
