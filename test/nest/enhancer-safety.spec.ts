import { expect, test } from '@jest/globals';
import {
  BadRequestException,
  ConflictException,
  Injectable,
  UseGuards,
  UseInterceptors,
  UsePipes,
  ValidationPipe,
} from '@nestjs/common';
import { Exclude, Transform } from 'class-transformer';
import { IsNumber } from 'class-validator';
import { catchError, throwError } from 'rxjs';
import { AiTool, ToolResult } from 'toolgate';
import { OpenAiProvider } from 'toolgate/openai';
import { bob, boot, failure, ORDER, RefundInput, WRITE } from './shop.js';

const mapsErrorsTo = (error) => ({
  intercept: (_, next) => next.handle().pipe(catchError(() => throwError(() => error))),
});
let guard, pipe;

class Euros {
  @Transform(({ value }) => value * 100) @IsNumber() amount: number;
}

@Injectable()
class Tools {
  @AiTool(WRITE)
  @UseInterceptors(mapsErrorsTo(new BadRequestException()))
  masked() {
    throw new Error('socket hang up');
  }

  @AiTool(WRITE)
  @UseInterceptors(mapsErrorsTo(ToolResult.PermanentFailure('Declined')))
  classified() {
    throw new Error('card declined');
  }

  @AiTool(WRITE)
  @UsePipes(new ValidationPipe({ transform: true, whitelist: true }))
  converted(input: Euros) {
    return input.amount;
  }

  @AiTool({ ...WRITE, risk: 'HIGH' })
  @UsePipes({ transform: (input) => pipe(input) })
  piped(input: RefundInput) {
    return input.amount;
  }

  @AiTool({ ...WRITE, risk: 'HIGH' })
  @UseGuards({ canActivate: (context) => guard(context) })
  guarded(input: RefundInput) {
    return input.amount;
  }
}

test("an interceptor's 400 does not clear a write's doubt, while its ToolResult does", async () => {
  const { call, model } = await boot({ providers: [Tools] });
  expect(await failure(call('masked'))).toMatchObject({ name: 'ToolOutcomeUnknownException' });
  model.reset();
  expect(await call('classified')).toBe('Declined');
});

test('a ValidationPipe does not apply @Transform a second time', async () => {
  const { call } = await boot({ providers: [Tools] });
  expect(await call('converted', { amount: 40 })).toBe('4000');
});

test('the approver sees what a guard made of the input, and its outage loses no approval', async () => {
  const { call, model, toolgate } = await boot({ providers: [Tools] });
  const caps = (context) => (context.getInput().amount = 7) > 0;
  guard = caps;
  const { approvalId, workflowRunId } = await failure(call('guarded', ORDER));
  expect((await toolgate.approvals.approve(approvalId, { approver: bob })).input.amount).toBe(7);

  guard = () => Promise.reject(new Error('ECONNREFUSED'));
  expect(await failure(toolgate.runs.resume(workflowRunId))).toMatchObject({
    reasonCode: 'tool-check-failed',
  });
  guard = caps;
  await toolgate.runs.resume(workflowRunId);
  expect(model.lastResults[0].content).toBe('7');
});

test('a provider without a key stops start-up', async () => {
  const options = {
    providers: { fake: new OpenAiProvider({ apiKey: '', baseURL: 'https://api.openai.com/v1' }) },
  };
  expect((await failure(boot({ options }))).message).toContain('There is no API key');
});

test("an approver does not see the hidden fields of what a pipe loaded, and a pipe's 409 is a refusal", async () => {
  class Customer {
    name = 'Ann';
    @Exclude() passwordHash = 'hash';
  }
  const { call, model, toolgate } = await boot({ providers: [Tools] });
  pipe = (input) => Object.assign(input, { customer: new Customer() });
  const { approvalId, workflowRunId } = await failure(call('piped', ORDER));
  expect((await toolgate.approvals.approve(approvalId, { approver: bob })).input).toEqual({
    ...ORDER,
    customer: { name: 'Ann' },
  });
  pipe = () => Promise.reject(new ConflictException('Already refunded'));
  await toolgate.runs.resume(workflowRunId);
  expect(model.lastResults[0].content).toBe('Already refunded');
});

test('nobody is asked again about an input that a pipe makes differently each time', async () => {
  const { call, toolgate } = await boot({ providers: [Tools] });
  let count = 0;
  pipe = (input) => Object.assign(input, { reference: ++count });
  const { approvalId, workflowRunId } = await failure(call('piped', ORDER));
  await toolgate.approvals.approve(approvalId, { approver: bob });
  const error = await failure(toolgate.runs.resume(workflowRunId));
  expect(error).toMatchObject({ reasonCode: 'input-not-repeatable', effects: [] });
});

test('a pipe runs twice for an approved write: before people are asked, and before it starts', async () => {
  const { call, toolgate } = await boot({ providers: [Tools] });
  let count = 0;
  pipe = (input) => (count++, input);
  const { approvalId, workflowRunId } = await failure(call('piped', ORDER));
  await toolgate.approvals.approve(approvalId, { approver: bob });
  await toolgate.runs.resume(workflowRunId);
  expect([count, (await toolgate.runs.get(workflowRunId)).effects.length]).toEqual([2, 1]);
});
