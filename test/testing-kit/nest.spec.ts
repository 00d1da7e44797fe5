import { afterEach, expect, test } from '@jest/globals';
import { Injectable, Module, UseGuards } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  AiService,
  AiTool,
  Approvals,
  ask,
  Operation,
  PolicyDecision,
  runAs,
  Runs,
  ToolgateModule,
} from 'toolgate';
import { TestKit } from 'toolgate/testing';
import { ann, bob, untouchable } from './shop.js';

@Injectable()
class Gateway {
  refund(): string {
    throw new Error('The real gateway was called.');
  }
}

@Injectable()
class Payments {
  constructor(private readonly gateway: Gateway) {}

  @AiTool({ description: 'Refund', permission: 'payment.refund' })
  refund() {
    return this.gateway.refund();
  }

  @AiTool({ description: 'Erase', permission: 'account.delete' })
  @UseGuards({ canActivate: () => false })
  erase() {}
}

@AiService()
class Assistant {
  @Operation({ model: 'm', tools: ['refund', 'erase'], onDenied: 'continue' })
  resolve(): Promise<string> {
    return ask('Help');
  }
}

@Injectable()
class NoTrials {
  evaluate({ attributes }) {
    return attributes.trial ? PolicyDecision.Deny('Trial account', 'trial') : PolicyDecision.Allow;
  }
}

@Module({
  imports: [
    ToolgateModule.forRootAsync({
      useFactory: async () => ({
        providers: { real: untouchable('generate', 'check') },
        store: untouchable('open'),
        recovery: { driver: untouchable('start') },
        policy: NoTrials,
        principal: () => undefined,
      }),
    }),
  ],
  providers: [Gateway, Payments, Assistant, NoTrials],
})
class AppModule {}

let app;
afterEach(() => app.close());

async function start() {
  const kit = new TestKit();
  app = await Test.createTestingModule({ imports: [AppModule, kit.module] })
    .overrideProvider(Gateway)
    .useValue({ refund: () => 'r1' })
    .compile();
  return kit;
}

test("one import runs the application's guards and approvals on the fake", async () => {
  const kit = await start();
  await app.init();
  kit.model.calls('erase').calls('refund').says('Refunded');
  const suspension = await runAs(ann, () => app.get(Assistant).resolve()).catch((error) => error);
  kit.assertDenied('erase', 'guard-denied');
  kit.assertSuspended(['refund']);
  kit.assertRan([]);

  await app.get(Approvals).approve(suspension.approvalId, { approver: bob });
  expect(await app.get(Runs).resume(suspension.workflowRunId)).toBe('Refunded');
  kit.assertRan(['refund']);
  expect(kit.model.lastResults[0].content).toBe('r1');
});

test('an injectable policy is evaluated, even before init', async () => {
  const kit = await start();
  const ruling = (question) => kit.evaluatePolicy({ tool: 'refund', ...question });
  expect(await ruling({ principal: ann })).toMatchObject({ type: 'REQUIRE_APPROVAL' });
  expect(await ruling({})).toMatchObject({ reasonCode: 'principal-missing' });
  expect(await ruling({ principal: ann, attributes: { trial: true } })).toMatchObject({
    reasonCode: 'trial',
  });
});
