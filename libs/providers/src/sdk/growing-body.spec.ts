import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { joinBody, releaseBody } from './growing-body.js';

const PARTS = [0, 1, 3, 9000, 9000, 20_000, 50_000].map((size, fill) => Buffer.alloc(size, fill));
const edit = fc.record({
  keep: fc.nat(8),
  add: fc.array(fc.constantFrom(...PARTS), { maxLength: 4 }),
});

test('each body of a run is its parts, however they differ from those before', () => {
  const property = fc.property(fc.array(edit, { maxLength: 8 }), (edits) => {
    const run = {};
    let parts = [];
    for (const { keep, add } of edits) {
      parts = [...parts.slice(0, keep), ...add];
      const body = joinBody(parts, run);
      expect(body.bytes.equals(Buffer.concat(parts))).toBe(true);
      releaseBody(body, run);
    }
  });
  fc.assert(property, { seed: 3, numRuns: 200 });
});

test('a body is written over only by its own run, and only after its reply', () => {
  const run = {};
  const first = joinBody([PARTS[6]], run);
  releaseBody(first, run);
  joinBody([PARTS[5], PARTS[5]], {});
  expect(first.bytes.equals(PARTS[6])).toBe(true);

  const second = joinBody([PARTS[5], PARTS[5]], run);
  expect(second.room).toBe(first.room);
  joinBody([PARTS[6]], run);
  expect(second.bytes.equals(Buffer.concat([PARTS[5], PARTS[5]]))).toBe(true);
});
