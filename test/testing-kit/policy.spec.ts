import { expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate/standalone';
import { evaluatePolicy } from 'toolgate/testing';
import { ann, bob, shop, shopOptions } from './shop.js';

const refund = (input, principal = ann) => ({ tool: 'refund', input, principal });

test.each([
  [refund({ cents: 100 }), { type: 'ALLOW' }],
  [refund({ cents: 9000 }), { type: 'REQUIRE_APPROVAL' }],
  [refund({ cents: 1, currency: 'USD' }), { type: 'DENY', reasonCode: 'currency' }],
  [refund({ cents: 13 }), { reasonCode: 'policy-error', cause: expect.any(Error) }],
  [refund({ cents: 1 }, bob), { reasonCode: 'principal-lacks-permission' }],
  [{ tool: 'erase', principal: ann }, { reasonCode: 'tool-not-allowed' }],
  [{ at: 'BEFORE_PROVIDER_INVOCATION' }, { type: 'ALLOW' }],
  [{ at: 'BEFORE_PROVIDER_INVOCATION', modelName: 'c' }, { reasonCode: 'model-not-allowed' }],
])('%j is ruled on without a model or a run', async (question, ruling) => {
  const { kit, model } = await shop();
  expect(await kit.evaluatePolicy(question)).toMatchObject(ruling);
  expect([model.requests, kit.evidence]).toEqual([[], []]);
});

test('a tool that would be hidden is denied, unless one point is asked about', async () => {
  const decide = () => PolicyDecision.Deny('Closed', 'closed');
  const options = shopOptions({ rules: [{ at: 'BEFORE_TOOL_EXPOSURE', decide }] });
  const question = { tool: 'lookup', principal: ann };
  expect(await evaluatePolicy(options, question)).toMatchObject({ reasonCode: 'closed' });
  expect(await evaluatePolicy(options, { ...question, at: 'BEFORE_TOOL_EXECUTION' })).toEqual({
    type: 'ALLOW',
  });
});

test('a result can be put to the reinjection gate', async () => {
  const at = 'BEFORE_TOOL_RESULT_REINJECTION';
  const decide = ({ result }) => PolicyDecision.Redact({ id: result.id });
  const question = { at, tool: 'lookup', principal: ann, result: { id: 1, card: '4111' } };
  expect(await evaluatePolicy(shopOptions({ rules: [{ at, decide }] }), question)).toEqual({
    type: 'REDACT',
    result: { id: 1 },
  });
});

test.each([
  [{ tool: 'refnud' }, 'no tool called "refnud". There are: lookup, search, refund, erase.'],
  [refund({ cents: 'many' }), 'The input does not fit "refund"'],
  [{ tool: 'lookup', operation: 'other' }, 'no operation called "other"'],
  [{ tool: 'lookup', at: 'LATER' }, 'no enforcement point called "LATER"'],
  [{ tool: 'lookup', at: 'BEFORE_WORKFLOW_RESUME' }, 'takes no `tool`'],
  [{}, 'needs a `tool`'],
])('%j is refused as a question', async (question, message) => {
  const { kit } = await shop();
  await expect(kit.evaluatePolicy(question)).rejects.toThrow(message);
});
