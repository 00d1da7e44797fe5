import { expect, test } from '@jest/globals';
import { deny } from '../contracts/reason-codes.js';
import { decideCall } from './decide-call.js';

const pinned = { definition: 'v1', input: { cents: 10, to: 'b' } };
const usual = { tool: { name: 'pay', permission: 'pay' }, pinned, policy: { type: 'ALLOW' } };

const denied = { policy: deny('tool-not-allowed') };
const needs = (...requirements) => ({ policy: { type: 'REQUIRE_APPROVAL', requirements } });
const confirmation = { reasons: ['Large', 'Large'] };
const confirms = { policy: { type: 'REQUIRE_CONFIRMATION', confirmation } };
const both = { policy: { ...needs({}).policy, confirmation } };
const past = (beyond) => ({ exceededLimits: [{ name: 'daily', beyond }] });
const repeating = (...repeats) => ({ repeats, repeatOf: { status: 'done', requestedAt: 'then' } });

const terms = { permissions: ['pay:approve'], quorum: 1, reasons: [], exceededLimits: [] };
const given = (id, more, waitedMs = 5) => ({
  request: { id, pinned, ...terms, ...more },
  waitedMs,
});
const approved = (more) => ({ approval: given('a', more) });
const confirmed = (more) => ({ confirmation: given('c', more) });
const otherInput = { pinned: { ...pinned, input: { cents: 11, to: 'b' } } };

const ask = (more) => ({ type: 'ask', requirement: { ...terms, ...more } });
const denial = (code) => ({ type: 'deny', denial: deny(code) });
const refusal = (reasonCode) => ({ type: 'refuse', reasonCode, message: expect.any(String) });
const confirm = (...reasons) => ({ type: 'confirm', reasons });
const RUN_APPROVED = { type: 'run-approved', approvalId: 'a' };
const RUN_CONFIRMED = { type: 'run', confirmationId: 'c' };

// prettier-ignore
test.each([
  ['an allowed call', {}, {}, { type: 'run' }],
  ['a denial, whoever has said yes', denied, { ...approved(), ...confirmed() }, denial('tool-not-allowed')],
  ['a denial, before a conflict', { ...denied, effectConflict: true }, {}, denial('tool-not-allowed')],
  ['a conflict over its effect key', { effectConflict: true }, approved(), refusal('effect-conflict')],
  ['a hard limit, whoever has said yes', past(), approved({ exceededLimits: ['daily'] }), denial('limit-exceeded')],
  ['a soft limit', past('approve'), {}, ask({ exceededLimits: ['daily'] })],
  ['a soft limit with its own approvers', past({ permission: 'cfo' }), {}, ask({ permissions: ['cfo'], exceededLimits: ['daily'] })],
  ['a soft limit that the approver did not see', past('approve'), approved(), ask({ exceededLimits: ['daily'] })],
  ['a soft limit that they saw', past('approve'), approved({ exceededLimits: ['daily'] }), RUN_APPROVED],
  ['a need for approval', needs({}), {}, ask()],
  ['the strictest of several', { ...needs({ quorum: 2, timeoutMs: 9 }, { permission: 'cfo', reason: 'New' }), approvalTimeoutMs: 7 }, {}, ask({ permissions: ['cfo'], quorum: 2, timeoutMs: 7, reasons: ['New'] })],
  ['an approval', needs({}), approved(), RUN_APPROVED],
  ['one with its keys in another order', needs({}), approved({ pinned: { ...pinned, input: { to: 'b', cents: 10 } } }), RUN_APPROVED],
  ['one of another input', needs({}), approved(otherInput), ask()],
  ['one of another version of the tool', needs({}), approved({ pinned: { ...pinned, definition: 'v0' } }), ask()],
  ['one by too few', needs({ quorum: 2 }), approved(), ask({ quorum: 2 })],
  ['one by the wrong people', needs({ permission: 'cfo' }), approved(), ask({ permissions: ['cfo'] })],
  ['one that took too long', needs({ timeoutMs: 4 }), approved(), ask({ timeoutMs: 4 })],
  ['a need for confirmation', confirms, {}, confirm('Large')],
  ['a confirmation', confirms, confirmed(), RUN_CONFIRMED],
  ['one of another input', confirms, confirmed(otherInput), confirm('Large')],
  ['nobody to confirm', { ...confirms, anonymous: true }, {}, denial('confirmation-not-possible')],
  ['a need for both', both, {}, confirm('Large')],
  ['both, with only the approval', both, approved(), confirm('Large')],
  ['both, with only the confirmation', both, confirmed(), ask()],
  ['both, with both', both, { ...approved(), ...confirmed() }, RUN_APPROVED],
  ['a repeat', repeating('w1'), {}, confirm()],
  ['an approved repeat', { ...needs({}), ...repeating('w1') }, approved(), confirm()],
  ['a confirmed repeat', repeating('w1'), confirmed({ repeats: ['w0', 'w1'] }), RUN_CONFIRMED],
  ['a write made since then', repeating('w1', 'w2'), confirmed({ repeats: ['w1'] }), confirm()],
  ['an objection to its tool', { objections: [{ permission: 'cfo' }] }, {}, ask({ permissions: ['cfo'] })],
  ['a need for a person inside a tool', { ...needs({}), nested: true }, {}, denial('approval-not-possible')],
  ['a confirmed call that an approver changed', { ...both, edited: true }, { ...approved(), ...confirmed(otherInput) }, RUN_APPROVED],
  ['a repeat with nobody to ask', { ...repeating('w1'), anonymous: true }, {}, refusal('repeat')],
])('%s', (_, facts, people, expected) => {
  expect(decideCall({ ...usual, ...facts }, people)).toEqual(expected);
});
