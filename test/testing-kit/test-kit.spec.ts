import { describe, expect, test } from '@jest/globals';
import { defineTool, ToolResult } from 'toolgate/standalone';
import { TestKit } from 'toolgate/testing';
import { ann, bob, shop, shopOptions, untouchable } from './shop.js';

describe('what the kit replaces', () => {
  test('the fake serves every provider, and retries do not wait', async () => {
    const { model, ask } = await shop({ options: { retry: { initialDelayMs: 60_000 } } });
    model.fails().fails().fails().says('from the backup');
    expect(await ask()).toBe('from the backup');
    expect(model.requests.map((request) => request.model)).toEqual(['a', 'a', 'a', 'b']);
  });

  test('cached answers stay in memory', async () => {
    const { model, ask } = await shop({ operation: { tools: [], cacheable: true } });
    model.says('once');
    expect([await ask(), await ask()]).toEqual(['once', 'once']);
  });

  test('two kits share nothing', async () => {
    const [first, second] = [await shop(), await shop()];
    first.model.says('ok');
    await first.ask();
    expect((await first.toolgate.runs.list()).items).toHaveLength(1);
    expect((await second.toolgate.runs.list()).items).toEqual([]);
  });

  test('the sovereign profile still judges the real providers', async () => {
    const options = (residency) => ({
      profile: 'sovereign',
      providers: { primary: { ...untouchable('generate'), residency } },
      models: { default: { model: 'a' } },
    });
    await shop({ options: options({ local: true }) });
    await expect(shop({ options: options({ region: 'us' }) })).rejects.toThrow('providers.primary');
  });
});

describe('assertions', () => {
  test('exposure follows the real policy and the latest caller', async () => {
    const { kit, model, ask } = await shop();
    expect(() => kit.assertExposed([])).toThrow('No run has started.');
    model.says('a').says('b');
    await ask();
    kit.assertExposed(['refund', 'lookup', 'search']);
    kit.assertDenied('erase', 'tool-not-allowed');
    await ask({ id: 'guest', permissions: ['order.read'] });
    expect(kit.exposed).toEqual(['lookup', 'search']);
    kit.assertDenied('refund', 'principal-lacks-permission');
    expect(() => kit.assertExposed(['lookup'])).toThrow('exactly lookup to be exposed');
  });

  test("calls are listed in the model's order, whichever ends first", async () => {
    const { kit, model, ask } = await shop();
    model.calls([{ name: 'lookup' }, { name: 'search' }]).calls('refund', { cents: 1 });
    model.says('ok');
    await ask();
    kit.assertRan(['lookup', 'search', 'refund']);
    expect(() => kit.assertRan(['search', 'lookup', 'refund'])).toThrow('to run');
    expect(() => kit.assertRan([])).toThrow('Expected no tool to run.');
    kit.reset();
    kit.assertRan([]);
  });

  test('a suspended call has not run until it is approved and resumed', async () => {
    const { kit, model, toolgate, ask } = await shop();
    model.calls('refund', { cents: 9000 }).says('Refunded');
    const { approvalId, workflowRunId } = await ask().catch((error) => error);
    kit.assertSuspended(['refund']);
    kit.assertRan([]);
    await toolgate.approvals.approve(approvalId, { approver: bob });
    expect(await toolgate.runs.resume(workflowRunId)).toBe('Refunded');
    kit.assertRan(['refund']);
    expect(() => kit.assertSuspended([])).toThrow('no tool to ask for approval');
  });

  test('a failure describes a run that was resumed after a reset', async () => {
    const { kit, model, toolgate, ask } = await shop();
    model.calls('refund', { cents: 9000 });
    const { approvalId, workflowRunId } = await ask().catch((error) => error);
    kit.reset();
    model.says('Refunded');
    await toolgate.approvals.approve(approvalId, { approver: bob });
    await toolgate.runs.resume(workflowRunId);
    expect(() => kit.assertRan([])).toThrow(/ran: +refund/);
  });

  test('a failure says all that happened', async () => {
    const { kit, model, ask } = await shop();
    model.calls('lookup').calls('refund', { cents: 1, currency: 'USD' }).says('No');
    await ask();
    kit.assertDenied('refund');
    expect(() => kit.assertDenied('lookup')).toThrow('Expected lookup to be denied.');
    expect(() => kit.assertDenied('refund', 'too-much')).toThrow(
      [
        'Expected refund to be denied with too-much.',
        '  exposed:   lookup, search, refund',
        '  ran:       lookup',
        '  suspended: nothing',
        '  denied:    erase: tool-not-allowed at BEFORE_TOOL_EXPOSURE, refund: currency at BEFORE_TOOL_EXECUTION',
      ].join('\n'),
    );
  });

  test.each([
    ['input-invalid', { cent: 1 }],
    ['policy-error', { cents: 13 }],
  ])('%s is not taken for the denial that a test expects', async (code, input) => {
    const { kit, model, ask } = await shop();
    model.calls('refund', input).says('No');
    await ask().catch(() => undefined);
    expect(() => kit.assertDenied('refund')).toThrow(`and not for ${code}`);
    kit.assertDenied('refund', code);
  });

  test('a kit that is in no application passes nothing', () => {
    expect(() => new TestKit().assertRan([])).toThrow('kit.module');
  });
});

test('a repeat asks for a confirmation, which is told apart from an approval', async () => {
  const { kit, model, ask, toolgate } = await shop();
  const refund = { cents: 100 };
  model.calls('refund', refund).says('Paid').calls('refund', refund).says('Paid again');
  await ask();
  const { approvalId, workflowRunId } = await ask().catch((error) => error);
  kit.assertAskedToConfirm(['refund']);
  kit.assertSuspended([]);
  expect(() => kit.assertAskedToConfirm([])).toThrow(/confirm: +refund/);

  await toolgate.approvals.confirm(approvalId, { by: ann });
  await toolgate.runs.resume(workflowRunId);
  kit.assertRan(['refund', 'refund']);
});

test('a call that is changed, and whose result comes later, counts once', async () => {
  const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
  const tools = shopOptions().tools.map((tool) =>
    tool.name === 'refund' ? defineTool({ ...tool, editable: ['cents'], execute }) : tool,
  );
  const { kit, model, ask, toolgate } = await shop({ options: { tools } });
  model.calls('refund', { cents: 9000 }).says('Paid');
  const { approvalId, workflowRunId } = await ask().catch((error) => error);
  await toolgate.approvals.approve(approvalId, { approver: bob, changes: { cents: 6000 } });
  const { effects } = await toolgate.runs.resume(workflowRunId).catch((error) => error);
  await toolgate.runs.complete(effects[0].idempotencyKey);
  expect(await toolgate.runs.resume(workflowRunId)).toBe('Paid');
  expect([kit.suspended, kit.ran]).toEqual([['refund'], ['refund']]);
});
