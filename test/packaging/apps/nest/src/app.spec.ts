import { Test } from '@nestjs/testing';
import { runAs } from 'toolgate';
import { TestKit } from 'toolgate/testing';
import { AppModule, SupportAssistant } from './app.module.js';

it('refunds through the test kit', async () => {
  const kit = new TestKit();
  const app = await Test.createTestingModule({ imports: [AppModule, kit.module] }).compile();
  await app.init();

  kit.model.calls('refund', { orderId: 'o1', amount: { cents: 5 } }).says('Done');
  const ann = { id: 'ann', permissions: ['payment.refund'] };
  await runAs(ann, () => app.get(SupportAssistant).resolve('Help'));

  kit.assertRan(['refund']);
  expect(kit.model.lastResults[0].content).toBe('Receipt: 5 on O1 for ann');
  await app.close();
});
