import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { PolicyDecision, verifyEvidence } from 'toolgate';
import { allowAll, ann, bob, until } from '../support/desk.js';
import { browserApp, describeConsole, go } from './browser-app.js';
import { checkLayout } from './browser.js';
import { ADAPTERS, consoleApp } from './console-app.js';

const AT_ONCE = { risk: 'MEDIUM', approval: 'AUTO' };
const lists = { allowedTools: ['refund'], allowedPermissions: ['payment.refund'] };
const STRICTER = allowAll({ ...lists, requireApprovalForRiskLevel: ['MEDIUM'] });

async function refund({ model, call }, user, amount) {
  model.calls('refund', { orderId: `o${amount}`, amount }).says('Done');
  await call(user, '/ask', { text: 'Refund me' });
}

/** A rule that holds up a replay for as long as `hold.isOn`. */
function holdingRule() {
  const hold = { isOn: false, asked: 0 };
  const decide = async () => {
    if (!hold.isOn) return;
    hold.asked++;
    await new Promise((resolve) => setTimeout(resolve, 30));
    if (hold.asked > 1) await until(() => !hold.isOn);
  };
  return { hold, toolgate: { rules: [{ tool: 'refund', decide }], policyTimeoutMs: 60_000 } };
}

describe.each(Object.keys(ADAPTERS))('the routes on %s', (adapter) => {
  test('a replay needs its permission, checks the candidate, and sees one tenant', async () => {
    const shop = await consoleApp({ adapter, refund: AT_ONCE });
    await refund(shop, 'ann', 1);
    await refund(shop, 'foreign', 2);
    await refund(shop, 'foreign', 3);
    const replay = (user, body = {}) => shop.call(user, 'replay', body);
    expect((await replay('auditor')).status).toBe(403);
    expect((await shop.call('auditor', 'replay')).status).toBe(403);
    for (const body of [
      { policy: { allowedTool: [] } },
      { policy: { evaluate: 1 } },
      { policy: [] },
      { from: 'May' },
      { tenantId: 't2' },
    ])
      expect((await replay('admin', body)).status).toBe(400);

    const reportOf = async (user) =>
      JSON.parse((await replay(user, { policy: STRICTER })).text.trim().split('\n').at(-1)).report;
    expect(await reportOf('admin')).toMatchObject({ calls: 1, changed: [{ tenantId: 't1' }] });
    expect(await reportOf('foreign')).toMatchObject({ calls: 2, changedCalls: 2 });
    expect(await reportOf('tenantless')).toMatchObject({ calls: 0 });
  });

  test('a disclosure needs its own permission, under whatever name, and its tenant', async () => {
    const permissions = { disclose: 'payment.refund:approve' };
    const { call, suspend } = await consoleApp({ adapter, console: { permissions } });
    const { workflowRunId } = await suspend();
    const disclose = (user, body = { call: 0 }) =>
      call(user, `runs/${workflowRunId}/disclosures`, body);
    expect((await disclose('auditor')).status).toBe(403);
    expect((await disclose('foreign')).status).toBe(404);
    expect((await disclose('bob', { call: 0.5 })).status).toBe(400);
    expect((await disclose('bob', { call: 1 })).status).toBe(409);
    expect((await disclose('bob')).body.inputs).toMatchObject([{ input: { amount: 40 } }]);
  });
});

describeConsole('replay and disclosure', () => {
  test('an operator tries a policy on their own tenant, and follows a change to its run', async () => {
    const shop = await browserApp({ refund: AT_ONCE });
    await refund(shop, 'customer', 9);
    await shop.toolgate.runs.erase({ id: 'customer', tenantId: 't1' });
    for (const amount of [1, 2]) await refund(shop, 'ann', amount);
    await refund(shop, 'foreign', 3);

    const outsider = await shop.open('auditor', '#/replay');
    await outsider.getByText('toolgate.policy.replay').waitFor();
    expect(await outsider.getByRole('link', { name: 'Replay' }).count()).toBe(0);

    const page = await shop.open('admin');
    await page.getByRole('link', { name: 'Replay' }).click();
    const start = () => page.getByRole('button', { name: 'Replay' }).click();
    await start();
    await page.getByText('Nothing that can be decided would change').waitFor();
    await page.getByText('1 call cannot be decided: the run was pruned or erased.').waitFor();

    await page.getByRole('combobox').selectOption('candidate');
    const candidate = page.getByLabel('Candidate, as JSON');
    expect(JSON.parse(await candidate.inputValue())).toEqual(allowAll(lists));
    expect(await page.getByRole('region', { name: 'Result' }).count()).toBe(0);
    for (const [text, problem] of [
      ['{', 'The policy is not valid JSON'],
      ['{"allowedTool":[]}', 'policy.allowedTool: There is no such field'],
    ]) {
      await candidate.fill(text);
      await start();
      await page.getByRole('alert').getByText(problem).waitFor();
    }

    await candidate.fill(JSON.stringify({ ...STRICTER, allowedTools: [] }, null, 2));
    await start();
    await page.getByText('2 runs would be stopped').waitFor();
    await checkLayout(page, 'replay-stopped');

    await candidate.fill(JSON.stringify(STRICTER, null, 2));
    await start();
    await page.getByText('2 calls would be decided otherwise').waitFor();
    const changes = page.getByRole('listitem').filter({ hasText: 'Would be' });
    expect(await changes.allInnerTexts()).toEqual(
      Array(2).fill(
        expect.stringMatching(
          /Allowed[^]*Needs approval[^]*1 approver with payment.refund:approve/,
        ),
      ),
    );
    await checkLayout(page, 'replay');
    await changes.first().getByRole('link').click();
    await page.getByRole('heading', { name: 'Call 1: refund' }).waitFor();
    await page.goBack();
    await page.getByText('2 calls would be decided otherwise').waitFor();

    await page.getByLabel('Last day').fill('2020-01-01');
    await start();
    await page.getByText('No calls were made in this period').waitFor();
    expect(shop.refunds).toHaveLength(4);
  });

  test('a replay shows its progress, is one at a time for a tenant, and can be stopped', async () => {
    const { hold, toolgate } = holdingRule();
    const shop = await browserApp({ refund: AT_ONCE, toolgate });
    for (const amount of [1, 2, 3, 4]) await refund(shop, 'ann', amount);
    const page = await shop.open('admin', '#/replay');
    hold.isOn = true;
    await page.getByRole('button', { name: 'Replay' }).click();
    await page.getByText(/\d calls? so far/).waitFor();
    await until(() => hold.asked === 2);
    await checkLayout(page, 'replay-progress');
    expect((await shop.call('admin', 'replay', {})).status).toBe(409);
    expect((await shop.call('foreign', 'replay', {})).status).toBe(200);

    await page.getByRole('button', { name: 'Stop' }).click();
    await page.getByRole('button', { name: 'Replay', exact: true }).waitFor();
    expect(await page.getByRole('alert').count()).toBe(0);
    hold.isOn = false;
    await until(async () => (await shop.call('admin', 'replay', {})).status === 200);
  });

  test("an operator discloses a call from its run's page, and the downloads prove it", async () => {
    const terms = { permission: 'payment.refund:approve', quorum: 1 };
    const rules = [{ tool: 'refund', decide: () => PolicyDecision.RequireApproval(terms) }];
    const { open, suspend, toolgate, model } = await browserApp({ toolgate: { rules } });
    const {
      workflowRunId,
      approvals: [{ approvalId }],
    } = await suspend();
    await toolgate.approvals.approve(approvalId, { approver: bob });
    model.says('Done');
    await toolgate.runs.resume(workflowRunId);
    const place = `#/runs/${workflowRunId}`;
    const offer = (page) => page.getByText('Prove this call to an auditor');

    const reader = await open('auditor', place);
    await reader.getByRole('heading', { name: 'Call 1: refund' }).waitFor();
    expect(await offer(reader).count()).toBe(0);

    const page = await open('admin', place);
    const download = async (name) => {
      const [file] = await Promise.all([
        page.waitForEvent('download'),
        page.getByRole('button', { name }).click(),
      ]);
      return readFileSync(await file.path(), 'utf8');
    };
    await offer(page).click();
    const disclosure = JSON.parse(await download('Disclose the input'));
    await page.getByText('Input disclosed').first().waitFor();
    await checkLayout(page, 'disclose');

    await toolgate.runs.erase(ann);
    await page.reload();
    await offer(page).click();
    await page.getByLabel('The input, as JSON').fill('{"orderId":"o1","amount":41}');
    await page.getByRole('button', { name: 'Disclose the input' }).click();
    await page.getByRole('alert').getByText('not an input').waitFor();
    await checkLayout(page, 'disclose-pruned');
    await page.getByLabel('The input, as JSON').fill('{"orderId":"o1","amount":40}');
    expect(JSON.parse(await download('Disclose the input'))).toEqual(disclosure);

    await go(page, '#/evidence');
    const { proved } = await verifyEvidence(await download('Download'), {
      publicKey: await toolgate.evidence.publicKey(),
      allowFiltered: true,
      disclosures: [disclosure],
    });
    expect(proved).toMatchObject([{ inputs: [{ input: { orderId: 'o1', amount: 40 } }] }]);
    expect(proved[0].records.filter(({ event }) => event === 'disclosed')).toMatchObject(
      Array(2).fill({ actorId: 'admin' }),
    );
    await checkLayout(page, 'evidence');
  });
});
