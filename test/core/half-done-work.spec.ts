import { describe, expect, test } from '@jest/globals';
import { ToolResult } from 'toolgate/standalone';
import { bank, barrier, credit, debit, GATED, playing } from '../support/bank.js';
import { ann, bob, failure, reaches, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

const recovery = { intervalMs: 5, maxAttempts: 2 };
const WHOLE = ['debit a', 'credit b'];
const SKIPPED = expect.stringMatching(/^Skipped/);
const TRANSFERS = [
  ['one batch', playing([debit(), credit()])],
  ['two steps', playing([debit()], [credit()])],
];

/** A transfer whose debit has started, and ends when `debits` is opened. */
async function midTransfer(transfer, options = {}, askOptions = {}) {
  const debits = barrier();
  const made = await bank({ debit: { before: debits.wait }, ...options });
  made.model.otherwise(transfer);
  const end = made.ask(askOptions).catch((error) => error);
  await until(() => debits.waiting);
  return { ...made, debits, end };
}

describe.each(TRANSFERS)('a transfer in %s', (_, transfer) => {
  test('is finished within the grace of a shutdown, which refuses new runs', async () => {
    const { toolgate, ask, debits, end, ledger } = await midTransfer(transfer, {
      shutdownGraceMs: 20_000,
    });
    const closing = toolgate.close();
    expect(await failure(ask())).toMatchObject({ reason: 'shutdown', effects: [] });
    debits.open();
    await closing;
    expect([await end, ledger]).toEqual(['ok', WHOLE]);
  });

  test('is handed to another process once the grace is over', async () => {
    const open = sharedFile().desk;
    const { toolgate, debits, end, ledger } = await midTransfer(transfer, { open });
    const closing = toolgate.close();
    await new Promise(setImmediate);
    debits.open();
    await closing;
    const error = await end;
    expect([error.reason, error.outlook, ledger]).toEqual(['shutdown', 'continues', ['debit a']]);

    const { model, runs } = await bank({ open, ledger, recovery });
    model.otherwise(transfer);
    await reaches(runs, await runs.verifyChallenge(error.challenge), 'completed');
    expect(ledger).toEqual(WHOLE);
  });

  test('is finished after its caller has disconnected', async () => {
    const leaving = new AbortController();
    const { runs, debits, end, ledger } = await midTransfer(
      transfer,
      { recovery },
      { signal: leaving.signal },
    );
    leaving.abort();
    debits.open();
    const { reason, outlook, workflowRunId } = await end;
    expect([reason, outlook]).toEqual(['aborted', 'continues']);
    await reaches(runs, workflowRunId, 'completed');
    expect(ledger).toEqual(WHOLE);
  });

  test('stops when a person cancels it, and the write under way is recorded', async () => {
    const { runs, debits, end, ledger, ask } = await midTransfer(transfer, { recovery });
    const [{ workflowRunId }] = (await runs.list({ tenantId: 't1' })).items;
    expect((await runs.cancel(workflowRunId)).effects).toMatchObject([{ status: 'unknown' }]);
    debits.open();
    const effects = [{ toolName: 'debit', status: 'done' }];
    expect(await end).toMatchObject({ reason: 'cancelled', effects });
    expect(await runs.get(workflowRunId)).toMatchObject({ status: 'cancelled', effects });
    // The debit counts for repeats, and the credit that never started does not.
    expect((await failure(ask())).approvals).toMatchObject([{ toolName: 'debit' }]);
    expect(ledger).toEqual(['debit a']);
  });
});

describe('an outage of the provider', () => {
  test('after a write is waited out, for more attempts than recovery has', async () => {
    const { model, ask, runs, ledger } = await bank({ recovery, retry: { maxAttempts: 1 } });
    model.calls([debit()]).fails().fails().fails().fails().calls([credit()]).says('ok');
    const { outlook, challenge } = await failure(ask());
    expect(outlook).toBe('continues');
    await reaches(runs, await runs.verifyChallenge(challenge), 'completed');
    expect(ledger).toEqual(WHOLE);
  });

  test('before any write ends the run, which recovery leaves alone', async () => {
    const { model, ask, runs, events, ledger } = await bank({ retry: { maxAttempts: 1 } });
    model
      .calls('lookup')
      .fails()
      .otherwise(playing([], [debit()]));
    const { workflowRunId, outlook } = await failure(ask());
    expect([outlook, events.at(-1).failure.effectsMade]).toEqual([undefined, false]);
    runs.continueInBackground(workflowRunId);
    await new Promise((resolve) => setTimeout(resolve, 20));
    expect([(await runs.get(workflowRunId)).status, ledger]).toEqual(['interrupted', []]);
  });

  test('keeps none of 100 approved payments waiting', async () => {
    const { model, ask, approvals, ledger } = await bank({ recovery, debit: { security: GATED } });
    model.otherwise(({ messages }) =>
      messages.length === 1 ? { calls: [debit(messages[0].text)] } : new Promise(() => {}),
    );
    for (let number = 0; number < 100; number++) {
      const { approvalId } = await failure(ask({}, ann, `a${number}`));
      await approvals.approve(approvalId, { approver: bob });
    }
    await until(() => model.requests.length === 200, 25_000);
    expect([ledger.length, new Set(ledger).size]).toEqual([100, 100]);
  });
});

describe('a run that has not written', () => {
  test.each([
    ['a disconnect', (_, leaving) => leaving.abort()],
    ['a shutdown', ({ toolgate }) => toolgate.close()],
  ])('is not handed over by %s', async (_, stop) => {
    const [open, leaving] = [sharedFile().desk, new AbortController()];
    const made = await bank({ open });
    made.model.hangs();
    const end = failure(made.ask({ signal: leaving.signal }));
    await until(() => made.model.requests.length);
    await stop(made, leaving);
    const { workflowRunId, outlook, effects } = await end;
    const { status } = await (await bank({ open })).runs.get(workflowRunId);
    expect([status, outlook, effects]).toEqual(['interrupted', undefined, []]);
  });
});

describe('the later writes of a batch', () => {
  test('are skipped after a declined write, though they are approved', async () => {
    const { model, ask, approvals, runs, ledger, told } = await bank({
      debit: { security: GATED, before: () => ToolResult.PermanentFailure('No funds') },
      credit: { security: GATED },
    });
    model.otherwise(playing([debit(), credit(), { name: 'lookup' }]));
    const waiting = await failure(ask());
    for (const { approvalId } of waiting.approvals)
      await approvals.approve(approvalId, { approver: bob });
    await runs.resume(waiting.workflowRunId);
    expect([ledger, told()]).toEqual([[], ['No funds', SKIPPED, '{"total":100}']]);
  });

  test.each([
    ['an invalid write', { name: 'debit', input: {} }],
    ['a tool that does not exist', { name: 'debbit', input: {} }],
  ])('are skipped after %s, and nobody is asked', async (_, first) => {
    const { model, ask, ledger, told } = await bank({ credit: { security: GATED } });
    model.otherwise(playing([first, credit()]));
    expect([await ask(), ledger, told()[1]]).toEqual(['ok', [], SKIPPED]);
  });

  test('go on after a late result has changed the run under its holder', async () => {
    let finish;
    const { model, ask, ledger, lookups } = await bank({
      debit: {
        idempotent: true,
        timeoutMs: 50,
        // The result comes just after the attempt was given up, and before the retry.
        before: (_, { attemptNumber }) =>
          attemptNumber > 1 ? 'again' : new Promise((resolve) => (finish = resolve)),
      },
      rules: [
        {
          tool: 'debit',
          async decide() {
            finish?.();
            await until(() => !finish || ledger.length > 0);
          },
        },
      ],
    });

    model.otherwise(playing([debit(), { name: 'lookup' }, credit(), credit('c')]));
    expect([await ask(), ledger, lookups.length]).toEqual(['ok', [...WHOLE, 'credit c'], 1]);
  });
});

describe('a write before one that people decline', () => {
  test.each([
    ['is skipped if nobody was asked about it', {}, []],
    ['is made if they approved it', { security: GATED }, ['debit a']],
  ])('%s', async (_, debitOptions, expected) => {
    const { model, ask, approvals, runs, ledger } = await bank({
      debit: debitOptions,
      credit: { security: GATED },
    });
    model.otherwise(playing([debit(), credit()]));
    const waiting = await failure(ask());
    for (const { approvalId, toolName } of waiting.approvals)
      await approvals[toolName === 'debit' ? 'approve' : 'reject'](approvalId, { approver: bob });
    expect([await runs.resume(waiting.workflowRunId), ledger]).toEqual(['ok', expected]);
  });

  test('is skipped when the requester withdraws a credit that repeats another run’s', async () => {
    const { model, ask, approvals, runs, ledger, told } = await bank();
    model
      .calls([debit(), credit()])
      .says('ok')
      .calls([debit('c'), credit()])
      .says('ok');
    await ask();
    const { approvalId, workflowRunId } = await failure(ask());
    await approvals.withdraw(approvalId, { by: ann });
    await runs.resume(workflowRunId);
    expect([ledger, told()[0]]).toEqual([WHOLE, SKIPPED]);
  });
});

describe('an old replica', () => {
  test('leaves an approved call to a tool that it lacks for one that has it', async () => {
    const open = sharedFile().desk;
    const options = { open, ledger: [], credit: { security: GATED } };
    const current = await bank(options);
    const old = await bank({ ...options, recovery, operation: { tools: ['debit'] } });
    current.model.calls([credit()]);
    const { approvalId, workflowRunId } = await failure(current.ask());
    await old.approvals.approve(approvalId, { approver: bob });

    await until(() => old.logs.some((line) => line.includes(`${workflowRunId} ("credit") waits`)));
    expect(await old.runs.get(workflowRunId)).toMatchObject({
      status: 'ready',
      heldUp: { reason: 'unknown-tool', toolName: 'credit' },
    });
    (await bank({ ...options, recovery })).model.says('ok');
    await reaches(old.runs, workflowRunId, 'completed');
    expect([options.ledger, old.model.requests]).toEqual([['credit b'], []]);
  });
});
