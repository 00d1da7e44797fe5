import { createHash } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { PolicyDecision } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { codesOf, exported, lookUp, verified } from './support.js';

const olga = { id: 'olga', tenantId: 't1', permissions: ['toolgate.evidence.disclose'] };
const cfo = (id) => ({ id, tenantId: 't1', permissions: ['cfo'] });
const of = (amount) => ({ orderId: 'o1', amount });
const sha256 = (text) => createHash('sha256').update(text).digest('base64url');
/** As the manual describes it. */
const digestOf = (run, call, text, salt) =>
  sha256(`toolgate input ${run} ${call} ${sha256(text)} ${salt}`);

const disclose = (shop, id, more = {}) =>
  shop.toolgate.evidence.disclose(id, { call: 0, by: olga, ...more });

async function waiting(options = {}) {
  const shop = await desk({ refund: { editable: ['amount'] }, ...options });
  shop.model.calls('refund', of(500));
  const { approvalId, workflowRunId: id } = await failure(shop.ask());
  const change = (changes) => shop.approvals.approve(approvalId, { approver: bob, changes });
  return { ...shop, approvalId, id, change };
}

test('an auditor sees what was approved, on what terms and by whom', async () => {
  const terms = { permission: 'cfo', quorum: 2, timeoutMs: 60_000, reason: 'Order o1 is large' };
  const shop = await waiting({
    rules: [{ tool: 'refund', decide: () => PolicyDecision.RequireApproval(terms) }],
    refund: { limits: [{ name: 'daily', per: 'tenant', windowMs: 1e6, max: 0, beyond: terms }] },
  });
  for (const id of ['fay', 'gus'])
    await shop.approvals.approve(shop.approvalId, { approver: cfo(id) });
  shop.model.says('Done');
  await shop.runs.resume(shop.id);
  const lines = await exported(shop);

  // An export from before the disclosure proves it too.
  const disclosure = JSON.parse(JSON.stringify(await disclose(shop, shop.id)));
  const { ok, proved } = await verified(shop, { lines, disclosures: [disclosure] });
  expect(ok).toBe(true);
  expect(proved).toMatchObject([{ toolName: 'refund', call: 0, inputs: [{ input: of(500) }] }]);
  const [{ records, inputs }] = proved;
  const { inputDigest } = inputs[0];
  expect(records.filter(({ event }) => event)).toMatchObject([
    { event: 'requested', inputDigest },
    { event: 'endorsed', actorId: 'fay' },
    { event: 'approved', actorId: 'gus' },
    { event: 'intent', inputDigest },
    { event: 'succeeded' },
  ]);
  expect(records.find(({ event }) => event === 'requested').requirement).toEqual({
    permissions: ['cfo'],
    quorum: 2,
    timeoutMs: 60_000,
    exceededLimits: ['daily'],
  });
  expect(lines.join('')).not.toMatch(/Order o1|"o1"/);
  expect(digestOf(shop.id, 0, '{"amount":500,"orderId":"o1"}', disclosure.inputs[0].salt)).toBe(
    inputDigest,
  );
  expect((await shop.evidenceOf(shop.id)).at(-1)).toMatchObject({
    event: 'disclosed',
    actorId: 'olga',
    call: 0,
    inputDigest,
  });
  expect((await verified(shop)).ok).toBe(true);
});

test('a disclosure that was edited, or is about something else, proves nothing', async () => {
  const shop = await desk();
  const [id, other] = [await lookUp(shop), await lookUp(shop)];
  const real = await disclose(shop, id);
  const [{ input, salt }] = real.inputs;
  const forged = [
    { ...real, inputs: [{ input: { orderId: 'o2' }, salt }] },
    { ...real, inputs: [{ input, salt: sha256('') }] },
    { ...real, inputs: [...real.inputs, { input: {}, salt }] },
    { ...real, workflowRunId: other },
    { ...real, call: 1 },
  ];
  for (const each of forged) {
    const report = await verified(shop, { disclosures: [real, each] });
    expect([codesOf(report), report.proved]).toEqual([['disclosure-unproved'], undefined]);
  }
  const elsewhere = await verified(shop, { filter: { workflowRunId: other }, disclosures: [real] });
  expect(elsewhere.problems[0].message).toMatch(/has no record of call 0/);
  for (const each of [null, {}, { ...real, inputs: [] }, { ...real, inputs: [{ input }] }])
    await expect(verified(shop, { disclosures: [each] })).rejects.toThrow(/not in the form/);
});

test('one disclosure tells nothing of an identical input in another call or run', async () => {
  const shop = await desk();
  shop.model.calls('lookup', { orderId: 'o1' });
  const [id, other] = [await lookUp(shop), await lookUp(shop)];
  const { inputs } = await disclose(shop, id);
  const [{ salt }] = inputs;
  const lines = (await exported(shop)).join('');
  const guess = (run, call) => lines.includes(digestOf(run, call, '{"orderId":"o1"}', salt));
  expect([guess(id, 0), guess(id, 1), guess(other, 0)]).toEqual([true, false, false]);
  expect(lines).not.toContain(salt);

  const digests = (await shop.evidenceOf(id)).flatMap((record) =>
    record.decision && record.inputDigest ? record.inputDigest : [],
  );
  expect(new Set(digests).size).toBe(2);
  const { evidence } = shop.toolgate;
  expect(await evidence.digest(id, { orderId: 'o1' })).toBe(digests[0]);
  expect(await evidence.digest(id, { orderId: 'o1' }, { call: 1 })).toBe(digests[1]);
});

test('a change that does not pass is evidence, and each input of a changed call is proved', async () => {
  const odd = ({ input }) => (input.amount === 13 ? PolicyDecision.Deny('No', 'odd') : undefined);
  const shop = await waiting({ rules: [{ tool: 'refund', decide: odd }] });
  expect(await failure(shop.change({ amount: 13 }))).toMatchObject({ reasonCode: 'odd' });
  expect(await failure(shop.change({ amount: 'lots' }))).toMatchObject({ reason: 'changes' });
  expect(await shop.approvals.get(shop.approvalId, { viewer: bob })).toMatchObject({
    status: 'pending',
    input: of(500),
  });
  await shop.change({ amount: 300 });
  shop.model.says('Done');
  await shop.runs.resume(shop.id);

  const disclosure = await disclose(shop, shop.id);
  expect(new Set(disclosure.inputs.map(({ salt }) => salt)).size).toBe(4);
  const [{ inputs, records }] = (await verified(shop, { disclosures: [disclosure] })).proved;
  const story = records
    .filter(({ event, inputDigest }) => event && inputDigest && event !== 'disclosed')
    .map(({ event, actorId, reasonCode, inputDigest }) => [
      [event, actorId, reasonCode].filter(Boolean).join(' '),
      inputs.find((each) => each.inputDigest === inputDigest).input,
    ]);
  expect(story).toEqual([
    ['requested', of(500)],
    ['change-refused bob odd', of(13)],
    ['change-refused bob input-invalid', JSON.stringify(of('lots'))],
    ['changed bob', of(500)],
    ['requested', of(300)],
    ['intent', of(300)],
  ]);
});

test('a change for a requester who has gone is evidence too', async () => {
  const shop = await waiting({ reloadPrincipal: () => undefined });
  expect(await failure(shop.change({ amount: 1 }))).toMatchObject({ reasonCode: 'principal-gone' });
  expect((await shop.evidenceOf(shop.id)).at(-1)).toMatchObject({
    event: 'change-refused',
    reasonCode: 'principal-gone',
  });
});

test('it takes the permission, the tenant, and a call with a digest', async () => {
  const shop = await desk({ refund: { security: { ...AUTO, audit: 'MINIMAL' } } });
  shop.model.calls('refund', ORDER);
  const id = await lookUp(shop);
  const before = await shop.evidenceOf(id);
  const refusal = async (more) => (await failure(disclose(shop, id, { call: 1, ...more }))).reason;
  expect(await refusal({ by: bob })).toBe('may-not-disclose');
  expect(await refusal({ by: { ...olga, tenantId: 't2' } })).toBe('not-found');
  expect(await refusal({ call: 0 })).toBe('not-disclosable');
  expect(await refusal({ call: 2 })).toBe('not-disclosable');
  await expect(disclose(shop, id, { call: '1' })).rejects.toThrow(/position/);
  expect(await shop.evidenceOf(id)).toEqual(before);
});

test("once a run is erased, the application's own copy of the input can still be proved", async () => {
  const shop = await desk();
  const id = await lookUp(shop);
  await shop.runs.erase(ann);
  expect(await failure(disclose(shop, id))).toMatchObject({ reason: 'pruned' });
  const wrong = disclose(shop, id, { input: { orderId: 'o2' } });
  expect(await failure(wrong)).toMatchObject({ reason: 'other-input' });
  const disclosures = [await disclose(shop, id, { input: { orderId: 'o1' } })];
  const { proved } = await verified(shop, { disclosures });
  expect(proved[0].records.at(-1)).toMatchObject({ event: 'disclosed' });
});

test('a run that is under way goes on, and writes once', async () => {
  let id, finish;
  const execute = (_, { workflowRunId }) => {
    id = workflowRunId;
    return new Promise((resolve) => (finish = resolve));
  };
  const shop = await desk({ refund: { security: AUTO, execute } });
  shop.model.calls('refund', ORDER).says('Done');
  const answer = shop.ask();
  await until(() => finish);
  expect((await disclose(shop, id)).inputs).toMatchObject([{ input: ORDER }]);
  finish('paid');
  expect(await answer).toBe('Done');
  expect(shop.refunds).toHaveLength(1);
});
