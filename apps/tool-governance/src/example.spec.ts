import { expect, test } from '@jest/globals';
import { WireServer } from '../../../test/support/wire-server.js';
import { runExample } from './example.js';

async function linesOf(env) {
  const lines = [];
  await runExample(env, (line) => lines.push(line.trim().replace(/ +/g, ' ')));
  return lines;
}

const verdictsIn = (lines) =>
  lines
    .filter((line) => /^([A-Z_]+|Executed so far):/.test(line))
    .map((line) => line.replace(/^([A-Z_]+):.*/, '$1'));

const VERDICTS = [
  'ALLOW',
  'Executed so far: lookups 1, deletions 0, payments 0',
  'DENY',
  'Executed so far: lookups 1, deletions 0, payments 0',
  'REQUIRE_APPROVAL',
  'Executed so far: lookups 1, deletions 0, payments 0',
  'ALLOW',
  'Executed so far: lookups 1, deletions 0, payments 1',
];

test('without a key it says that the model is scripted, and shows each decision with evidence', async () => {
  const lines = await linesOf({});
  expect(lines[0]).toContain('scripted FakeModel');
  expect(verdictsIn(lines)).toEqual(VERDICTS);
  expect(lines.join('\n')).toMatch(
    /EXECUTION ALLOW customer_lookup[^]*EXECUTION DENY account_delete deletion-disabled[^]*REQUIRE_APPROVAL payment[^]*by manager[^]*RESUME ALLOW/,
  );
});

test.each([
  ['OPENAI', '/v1'],
  ['ANTHROPIC', ''],
])('with %s_API_KEY the same services run on that provider', async (vendor, path) => {
  const wire = await WireServer.start();
  const customerId = 'C-1001';
  const answer = JSON.stringify({ summary: 'Done over the wire.' });
  wire.reply(
    { calls: [{ name: 'customer_lookup', arguments: { customerId } }] },
    answer,
    { calls: [{ name: 'account_delete', arguments: { customerId } }] },
    { calls: [{ name: 'payment', arguments: { customerId, amountCents: 25_000 } }] },
    answer,
  );
  const env = { [`${vendor}_API_KEY`]: 'test-key', [`${vendor}_BASE_URL`]: wire.url + path };
  const lines = await linesOf(env).finally(() => wire.close());

  expect(lines[0]).toContain(`on ${vendor.toLowerCase()}`);
  expect(verdictsIn(lines)).toEqual(VERDICTS);
  expect(lines).toContain('ALLOW: Done over the wire.');
});
