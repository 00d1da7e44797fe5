import { expect, jest, test } from '@jest/globals';
import { Replica } from '../crash/support/replica.js';
import { describeWith } from '../support/describe-with.js';
import { usePayments } from './support/databases.js';

jest.setTimeout(120_000);

describeWith('postgres')('@nestjs-cls/transactional', () => {
  const newDatabase = usePayments();

  async function play(scene) {
    const database = await newDatabase();
    const replica = new Replica('test/transactions/support/cls-application.ts');
    const reply = await replica.attempt(scene, database.url);
    await replica.kill();
    return { ...database, ...reply };
  }

  test("repositories write in their own call's transaction, and roll back with it", async () => {
    const { value, error, refs, outside } = await play('overlap');
    expect(error ?? value).toEqual(['done', expect.stringContaining('Already paid')]);
    expect(await refs()).toEqual(['ann by host', 'ann by proxy', 'ann last']);
    const writers = await outside(`select xmin::text from payments where ref = 'ann last' union
      select xmin::text from toolgate_receipts where write_id is not null`);
    expect(writers).toHaveLength(1);
  });

  test("a tool's transaction is not the caller's, and leaves that one in place", async () => {
    const { error, refs } = await play('askInsideTransaction');
    expect([error.message, await refs()]).toEqual(['The request failed.', ['tool']]);
  });

  test('a branch that outlives the transaction does not write outside it', async () => {
    const { error, refs } = await play('leaveBranch');
    expect([error.message, await refs()]).toEqual([
      expect.stringMatching(/has ended|released/),
      [],
    ]);
  });
});
