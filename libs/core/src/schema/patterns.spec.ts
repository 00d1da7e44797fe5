import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { compileInput } from './index.js';

const r = String.raw;
const having = (pattern) => ({ type: 'object', properties: { q: { type: 'string', pattern } } });
const accepts = (type, value) =>
  compileInput(type).parse(JSON.stringify(value), { maxBytes: 1000, maxDepth: 8 }).ok;

test.each([
  [r`\A[a-z]+\z`, 'shop', 'Ashopz'],
  [r`\A\d+\Z`, '12', 'A12Z'],
  [r`^[\p{L}\_]+$`, 'blåbær_', 'p{L}'],
  [r`^\pL\-\PL$`, 'å-1', 'pL-PL'],
  [r`^[[:alpha:][:digit:]-]+$`, 'a-1', ':]'],
  [r`^\x{e5}$`, 'å', 'x{e5}'],
  [r`^(?P<year>\d{4})\:$`, '2030:', '30:'],
  [r`\A[\w-.]+{}]\z`, 'a-.{}]', 'a/{}]'],
  [r`^\\A\_$`, r`\A_`, '_'],
])('reads the foreign pattern %s', (pattern, good, bad) => {
  expect([good, bad].map((q) => accepts(having(pattern), { q }))).toEqual([true, false]);
  const keyed = { type: 'object', patternProperties: { [pattern]: {} } };
  expect([good, bad].map((key) => accepts(keyed, { [key]: 1 }))).toEqual([true, false]);
});

test.each([
  r`^\h+$`,
  r`\Qa.b\E`,
  r`^a{,3}$`,
  r`[a-z&&[^b]]`,
  r`[a[b]]`,
  r`[]a]`,
  r`[[:^alpha:]]`,
  r`\p{Han}`,
  r`(?i)shop`,
  r`a++`,
])('refuses %s at start-up', (pattern) => {
  expect(() => compileInput(having(pattern))).toThrow('cannot be read for certain');
});

test('leaves alone a pattern that JavaScript reads rightly, or that was written in it', () => {
  const pattern = r`^[\w-.]+\_\@$`;
  expect(compileInput(having(pattern)).jsonSchema.properties.q.pattern).toBe(pattern);
  expect(accepts(z.object({ q: z.string().regex(new RegExp(r`^\A$`)) }), { q: 'A' })).toBe(true);
});
