import { expect, test } from '@jest/globals';
import { execFile } from 'node:child_process';

test("context.transaction has the type of Prisma's own, extensions included", async () => {
  const args = ['node_modules/typescript/bin/tsc', '-p', 'test/transactions/prisma'];
  const outcome = await new Promise((resolve) =>
    execFile(process.execPath, args, (error, printed) => resolve({ failed: !!error, printed })),
  );
  expect(outcome).toEqual({ failed: false, printed: '' });
}, 120_000);
