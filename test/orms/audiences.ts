import { expect } from '@jest/globals';
import { Injectable, UsePipes } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { AiService, AiTool, Approvals, ask, Operation, runAs, ToolgateModule } from 'toolgate';
import { sqliteStore } from 'toolgate/sqlite';
import { FakeModel } from 'toolgate/testing';
import { allowAll, ann, bob, desk, failure, ORDER, REFUND_INPUT, SECRET } from '../support/desk.js';

export const CARD = '4111111111111111';
export const lastFour = ({ value }) => value?.slice(-4);

/** What a model is told when a tool returns `value`. */
export async function resultOf(value) {
  const { model, ask } = await desk({ lookup: { execute: () => ({ value }) } });
  model.calls('lookup').says('ok');
  await ask();
  return model.lastResults[0];
}

/** What a model is sent when `value` is passed to `ask`. */
async function asked(value) {
  const { model, ask } = await desk();
  model.says('ok');
  await ask({}, ann, { value });
  return JSON.parse(model.requests[0].messages[0].text).value;
}

/** What an approver is shown when a pipe adds `value` to a call's input. */
export async function shownToApprover(value) {
  @Injectable()
  class Tools {
    @AiTool({
      trust: 'trusted',
      description: 'Refund an order',
      inputType: REFUND_INPUT,
      sideEffectLevel: 'WRITE',
      permission: 'payment.refund',
    })
    @UsePipes({ transform: (input) => ({ ...input, value }) })
    refund(_input: object) {}
  }
  @AiService()
  class Assistant {
    @Operation({ model: 'm', tools: ['refund'] })
    help(): Promise<string> {
      return ask('Help');
    }
  }
  const model = new FakeModel().calls('refund', ORDER);
  const toolgate = ToolgateModule.forRoot({
    providers: { fake: model },
    policy: allowAll(),
    store: sqliteStore({ path: ':memory:' }),
    secret: SECRET,
    recovery: false,
  });
  const app = await Test.createTestingModule({
    imports: [toolgate],
    providers: [Tools, Assistant],
  }).compile();
  await app.init();
  try {
    const { approvalId } = await failure(runAs(ann, () => app.get(Assistant).help()));
    return (await app.get(Approvals).approve(approvalId, { approver: bob })).input.value;
  } finally {
    await app.close();
  }
}

/** Checks a value in a tool's result, in `ask`, and before an approver. */
export async function expectShown(value, expected) {
  const { content } = await resultOf(value);
  expect({
    result: content.startsWith('{') ? JSON.parse(content).value : content,
    asked: await asked(value),
    approver: await shownToApprover(value),
  }).toEqual({ result: expected, asked: expected, approver: expected });
}
