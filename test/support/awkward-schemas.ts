import fc from 'fast-check';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const text = (rest = {}) => ({ type: 'string', ...rest });
const ref = (name: string, rest = {}) => ({ $ref: `#/$defs/${name}`, ...rest });

/** Valid input schemas that some server refuses or misreads, each with a value that it admits. */
export const AWKWARD_SCHEMAS: Record<string, [schema: object, value: object]> = {
  'field names': [
    object(
      {
        $top: { type: 'integer' },
        'filter[id]': object({ año: text(), '2nd': text(), ['x'.repeat(70)]: true }),
      },
      { required: ['$top'], dependentRequired: { 'filter[id]': ['$top'] } },
    ),
    { $top: 1, 'filter[id]': { año: '$top', '2nd': 'b', ['x'.repeat(70)]: 1 } },
  ],
  patterns: [
    object({
      loose: text({ pattern: '[a-z]+' }),
      letters: text({ pattern: '^[\\p{L} ]+$' }),
      ahead: text({ pattern: '^(?!\\.)[\\w.+-]+@[\\w.-]+$' }),
      digits: text({ pattern: '^\\d{2}\\-[\\w\\.\\-]+$' }),
      either: text({ pattern: '^a|b$' }),
    }),
    { loose: 'A b', letters: 'é', ahead: 'a@b', digits: '12-a.-', either: 'ax' },
  ],
  bounds: [
    object({
      long: text({ maxLength: 5000 }),
      edge: { type: 'array', items: object({ a: text({ maxLength: 500 }) }), maxItems: 500 },
      many: { type: 'array', items: text(), maxItems: 10_000, uniqueItems: true },
      huge: { type: 'integer', minimum: -1e30 },
      price: { type: 'number', exclusiveMinimum: 0, exclusiveMaximum: 1, multipleOf: 0.25 },
    }),
    { long: 'a', edge: [{ a: '' }], many: ['a'], huge: 1, price: 0.5 },
  ],
  'boolean schemas': [object({ any: true, never: false }), { any: [1] }],
  'siblings of a reference': [
    object(
      { asset: ref('Asset', { description: 'What to open' }), other: { allOf: [ref('Asset')] } },
      { $defs: { Asset: object({ path: text() }, { description: 'An asset' }) } },
    ),
    { asset: { path: 'a' }, other: {} },
  ],
  'a recursive root': [
    object({ name: text(), next: { $ref: '#', description: 'The rest' } }),
    { name: 'a', next: { next: { name: 'c' } } },
  ],
  'mutual recursion': [
    object(
      { a: ref('A') },
      {
        $defs: {
          A: object({ list: { type: 'array', items: ref('B') } }, { description: 'An A' }),
          B: { allOf: [object({ a: ref('A') }), object({ b: { allOf: [ref('B')] } })] },
        },
      },
    ),
    { a: { list: [{ a: { list: [] }, b: { b: {} } }] } },
  ],
  unions: [
    object({
      contact: object(
        { mail: text(), phone: text() },
        { anyOf: [{ required: ['mail'] }, { required: ['phone'] }] },
      ),
      pay: object(
        { cents: { type: 'integer' } },
        {
          oneOf: [
            { properties: { by: { const: 'card' } }, required: ['by'] },
            { properties: { iban: text() }, required: ['iban'] },
          ],
        },
      ),
      level: { enum: [1, 'high', null] },
      note: { type: ['string', 'null'], maxLength: 9 },
    }),
    { contact: { phone: '1' }, pay: { cents: 1, iban: 'x' }, level: null, note: null },
  ],
  'a union at the root': [
    { anyOf: [object({ a: text() }, { required: ['a'] }), object({ b: text() })] },
    { input: { b: 'x' } },
  ],
  conditions: [
    object(
      { kind: { enum: ['a', 'b'] } },
      JSON.parse(`{
        "if": { "properties": { "kind": { "const": "a" } } },
        "then": { "properties": { "extra": { "type": "string" } }, "required": ["extra"] }
      }`),
    ),
    { kind: 'a', extra: 'x' },
  ],
  'tuples and maps': [
    object({
      pair: { type: 'array', prefixItems: [text(), { type: 'number' }], items: false },
      labels: { type: 'object', patternProperties: { '^\\p{L}+$': text() } },
      counts: {
        type: 'object',
        propertyNames: { maxLength: 3 },
        additionalProperties: { type: 'integer' },
      },
    }),
    { pair: ['a', 1], labels: { é: 'x' }, counts: { abc: 1 } },
  ],
};

const atom = fc.constantFrom(
  ...String.raw`a b 1 - é . " \d \w \s \. \/ \- \\ \$ \( [a-c] [\d\-] [^a] [\w.+-] [+-\/] [\^a] [a\]] [!-~] \b`.split(
    ' ',
  ),
);
const repetition = fc.constantFrom('', '', '', '?', '*', '+', '+?', '{2}', '{1,99}', '{0,5000}');

const { sequence } = fc.letrec<{ sequence: string; group: string }>((tie) => ({
  group: fc
    .tuple(fc.constantFrom('(', '(?:'), fc.array(tie('sequence'), { minLength: 1, maxLength: 2 }))
    .map(([open, sides]) => `${open}${sides.join('|')})`),
  sequence: fc
    .array(fc.tuple(fc.oneof({ maxDepth: 2 }, atom, atom, tie('group')), repetition), {
      maxLength: 3,
    })
    .map((pieces) => pieces.map(([a, times]) => (a === '\\b' ? a : a + times)).join('')),
}));

/** Anchored patterns, of constructs that a grammar can and cannot hold. */
export const anchoredPattern = sequence.map((body) => `^${body}$`);
