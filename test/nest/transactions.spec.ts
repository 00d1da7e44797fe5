import { expect, test } from '@jest/globals';
import { Catch, Injectable, UseFilters, UseInterceptors } from '@nestjs/common';
import { catchError, map, of, retry, timeout } from 'rxjs';
import { setTimeout as sleep } from 'node:timers/promises';
import { AiTool, ToolExecutionContext, ToolResult } from 'toolgate';
import { sqlitePayments } from '../support/payments-database.js';
import { boot, ORDER, RefundInput, WRITE } from './shop.js';

const NOT_MADE = 'The call failed, and changed nothing.';
const DEADLOCK = Object.assign(new Error('deadlock detected'), { code: '40P01' });
const fail = () => Promise.reject(new Error('broken'));

/** One call of a tool that pays and then does `after`, with this operator and filter around it. */
async function callWith(
  { after = (_calls): unknown => undefined, operator = map((value) => value), filter = () => {} },
  options = {},
) {
  const database = sqlitePayments();
  let calls = 0;

  @Catch()
  class Filter {
    catch = filter;
  }

  @Injectable()
  class Tools {
    @AiTool({ ...WRITE, transactional: true })
    @UseInterceptors({ intercept: (_, next) => next.handle().pipe(operator) })
    @UseFilters(new Filter())
    async pay(input: RefundInput, context: ToolExecutionContext) {
      database.pay(input, context);
      await after(++calls);
      return { card: '4242' };
    }
  }
  const { transactions } = database;
  const { call } = await boot({ providers: [Tools], options: { transactions, ...options } });
  // The reply to a commit is lost, so that the model is told what the receipt says.
  database.faults.push((commit) => (commit(), fail()));
  return [await call('pay', ORDER), database.count(), calls];
}

test.each([
  [
    'keeps what an interceptor made of the result',
    { operator: map(() => 'masked') },
    ['masked', 1, 1],
  ],
  [
    'is rolled back by an interceptor that throws',
    { operator: map(() => JSON.parse('')) },
    [NOT_MADE, 0, 1],
  ],
  [
    'is rolled back by an interceptor that gives up',
    { operator: timeout(1), after: () => sleep(30) },
    [NOT_MADE, 0, 1],
  ],
  [
    'is not committed by swallowing its error',
    { after: fail, operator: catchError(() => of('fine')) },
    [NOT_MADE, 0, 1],
  ],
  ['is not repeated by an interceptor', { after: fail, operator: retry(2) }, [NOT_MADE, 0, 1]],
  [
    'is retried after a deadlock that a filter has reworded',
    {
      after: (calls) => calls === 1 && Promise.reject(DEADLOCK),
      filter: () => ToolResult.PermanentFailure('No'),
    },
    ['{"card":"4242"}', 1, 2],
  ],
])('a transactional method %s', async (_, around, expected) => {
  expect(await callWith(around)).toEqual(expected);
});

test("classifyError comes after the tool's own filters", async () => {
  const options = { classifyError: () => ToolResult.PermanentFailure('General') };
  const filter = () => ToolResult.PermanentFailure('Own');
  expect(await callWith({ after: fail, filter }, options)).toEqual(['Own', 0, 1]);
  expect(await callWith({ after: fail }, options)).toEqual(['General', 0, 1]);
});
