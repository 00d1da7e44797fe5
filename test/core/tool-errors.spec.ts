import { describe, expect, test } from '@jest/globals';
import { ConflictException } from '@nestjs/common';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolOutcomeUnknownException, ToolResult } from 'toolgate/standalone';
import { ann, AUTO, bob, desk, failure, ORDER, until } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

class Declined extends Error {}
const throwing = (error) => () => Promise.reject(error);

async function shopWith(execute, { refund, open = desk, ...options } = {}) {
  const shop = await open({ refund: { security: AUTO, execute, ...refund }, ...options });
  shop.model.calls('refund', ORDER).says('ok');
  return shop;
}

async function parked(execute, options?) {
  const shop = await shopWith(execute, options);
  const error = await failure(shop.ask());
  expect(error).toBeInstanceOf(ToolOutcomeUnknownException);
  const { workflowRunId: id, idempotencyKey } = error;
  return {
    ...shop,
    id,
    doubt: async () => (await shop.runs.get(id)).unknownOutcome,
    ruleOut: () => shop.runs.settle(id, { operator: bob, idempotencyKey, happened: false }),
  };
}

describe('classifyError', () => {
  test('says that nothing happened, in its own words', async () => {
    const [thrown, seen] = [new Declined('4242'), []];
    const classifyError = (...args) => (seen.push(args), ToolResult.PermanentFailure('Declined'));
    const { ask, model, events } = await shopWith(throwing(thrown), { classifyError });
    await ask();
    expect(model.lastResults).toMatchObject([{ isError: true, content: 'Declined' }]);
    expect(seen).toEqual([[thrown, { toolName: 'refund' }]]);
    expect(events.find(({ type }) => type === 'tool.error').error).toBe(thrown);
  });

  test('can put a 4xx in doubt', () =>
    parked(throwing(new ConflictException()), {
      classifyError: async () => ToolResult.TransientFailure('Perhaps'),
    }));

  test('has a read retried', async () => {
    const { ask, model, lookups } = await desk({
      lookup: { idempotent: true, execute: throwing(new Declined()) },
      classifyError: () => ToolResult.TransientFailure('Busy'),
    });
    model.calls('lookup', {}).says('ok');
    await ask();
    expect([lookups.length, model.lastResults[0].content]).toEqual([3, 'Busy']);
  });

  test.each([
    ['says nothing', () => undefined, 1],
    ['throws', throwing(new ConflictException()), 2],
    ['claims a success', () => ToolResult.Success(1), 2],
    ['returns a look-alike', () => ({ type: 'PERMANENT_FAILURE', message: 'No' }), 2],
  ])('leaves the doubt if it %s', async (_, classifyError, errors) => {
    const { events } = await parked(throwing(new Declined()), { classifyError });
    expect(events.filter(({ type }) => type === 'tool.error')).toHaveLength(errors);
  });

  test('cannot overrule a ToolResult or a timeout', async () => {
    const classifyError = () => ToolResult.PermanentFailure('No');
    await parked(() => ToolResult.TransientFailure('Busy', new Declined()), { classifyError });
    const obeys = (_, { signal }) => sleep(5000, undefined, { signal });
    const { doubt } = await parked(obeys, { classifyError, refund: { timeoutMs: 20 } });
    await sleep(50);
    expect(await doubt()).toMatchObject({ error: { name: 'TimeoutError' } });
  });
});

test("a 409 clears no earlier attempt's doubt", async () => {
  const execute = (_, { attemptNumber }) =>
    Promise.reject(attemptNumber === 1 ? new Error('hang up') : new ConflictException('Paid'));
  const { doubt } = await parked(execute, { refund: { idempotent: true } });
  expect(await doubt()).toMatchObject({ attempts: 2, error: { message: 'hang up' } });
});

describe('the grace before "it did not happen"', () => {
  test('counts from the end of a handler that threw, not from its deadline', async () => {
    const options = { settleGraceMs: 0, refund: { timeoutMs: 3_600_000 } };
    const { ruleOut } = await parked(throwing(new TypeError()), options);
    expect((await ruleOut()).effects).toEqual([]);
  });

  test('starts again when a handler ends after its timeout', async () => {
    let fail;
    const execute = () => new Promise((_, reject) => (fail = reject));
    const { doubt } = await parked(execute, { refund: { timeoutMs: 20 } });
    const before = await doubt();
    await sleep(250);
    fail(new Declined('at last'));
    await until(async () => (await doubt()).error.message === 'at last');
    expect(Date.parse((await doubt()).settlesAt) - Date.parse(before.settlesAt)).toBeGreaterThan(
      200,
    );
  });

  test('does not count from the end of a retry while the first attempt may be running', async () => {
    const execute = (_, { attemptNumber }) =>
      attemptNumber === 1 ? sleep(400, 'late') : Promise.reject(new Error());
    const refund = { idempotent: true, timeoutMs: 20 };
    const { doubt } = await parked(execute, { refund, settleGraceMs: 0 });
    const { startedAt, settlesAt } = await doubt();
    expect(Date.parse(settlesAt) - Date.parse(startedAt)).toBeGreaterThanOrEqual(40);
  });
});

describe('the operator', () => {
  test('sees the start and the error, which is sealed, in no evidence and erased', async () => {
    const [file, since] = [sharedFile(), Date.now()];
    const error = new Declined('hunter2', { cause: new RangeError('inner') });
    const { doubt, id, runs, evidenceOf, ruleOut, toolgate } = await parked(throwing(error), {
      open: file.desk,
      settleGraceMs: 0,
    });
    const found = await doubt();
    expect(found.error).toEqual({
      name: 'Declined',
      message: 'hunter2\nCaused by RangeError: inner',
    });
    expect(Date.parse(found.startedAt)).toBeGreaterThanOrEqual(since);
    expect(JSON.stringify(await evidenceOf(id))).not.toContain('hunter2');
    await runs.cancel(id);
    await ruleOut();
    expect(await runs.erase(ann)).toMatchObject({ erased: 1 });
    await toolgate.close();
    expect(readFileSync(file.path).includes('hunter2')).toBe(false);
  });

  const circular = new Error('again');
  circular.cause = circular;
  test.each([
    ['text', 'no luck', { name: 'string', message: 'no luck' }],
    ['null', null, { name: 'object', message: '' }],
    ['a long message', new Error('x'.repeat(9000)), { message: `${'x'.repeat(2000)}…` }],
    ['a circular cause', circular, { message: `again${'\nCaused by Error: again'.repeat(3)}` }],
  ])('is shown %s', async (_, thrown, error) => {
    expect(await (await parked(throwing(thrown))).doubt()).toMatchObject({ error });
  });
});

describe('the log', () => {
  const MESSAGE = 'hunter2\n    at hunter2 (hunter2.js:1:1)\nhunter2';
  const logOf = async (change: (error) => unknown = () => {}) => {
    const { logs } = await parked(function brokenHandler() {
      const error = new TypeError(MESSAGE);
      change(error);
      throw error;
    });
    expect(logs.join()).not.toContain('hunter2');
    return logs[0];
  };

  test("has a bug's frames, and no line of its message", async () => {
    expect(await logOf()).toMatch(/refund failed with TypeError.*\n {4}at brokenHandler /);
  });

  test.each(['Error', 'error'])('has the class of an error whose name is %s', async (name) => {
    const { logs } = await parked(throwing(Object.assign(new Declined(), { name })));
    expect(logs[0]).toContain('refund failed with Declined;');
  });

  test('leaves out a cause that follows the frames', async () => {
    const log = await logOf((error) => (error.stack += `\nCaused by: ${MESSAGE}`));
    expect(log).toContain('at brokenHandler');
  });

  test('has no frames if they cannot be told from a message that was changed', async () => {
    const log = await logOf((error) => ((error.seen = error.stack), (error.message = 'other')));
    expect(log).not.toContain('\n');
  });

  test('has no frames for a refusal', async () => {
    const { ask, logs } = await shopWith(throwing(new ConflictException('Paid')));
    await ask();
    expect(logs).toEqual([expect.stringMatching(/^[^\n]*ConflictException[^\n]*$/)]);
  });
});
