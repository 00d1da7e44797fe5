// Checked by the compiler only, in prisma-types.spec.ts.
import type { ToolExecutionContext } from 'toolgate';
import { prismaTransactions, type TransactionOf } from 'toolgate/transactions';
import type { Prisma, PrismaClient } from './generated/postgres/client.js';

declare const prisma: PrismaClient;
export const plain = prismaTransactions(prisma);
export const extended = prismaTransactions(
  prisma.$extends({ result: { payment: { size: { compute: () => 1 } } } }),
);

export async function pay({ transaction }: ToolExecutionContext<TransactionOf<typeof plain>>) {
  transaction satisfies Prisma.TransactionClient;
  // @ts-expect-error A transaction cannot disconnect.
  await transaction.$disconnect();
  // @ts-expect-error The field is text.
  await transaction.payment.create({ data: { ref: 1 } });
  return (await transaction.payment.create({ data: { ref: 'a' } })).id satisfies number;
}

export async function size(transaction: TransactionOf<typeof extended>) {
  return (await transaction.payment.findFirstOrThrow()).size satisfies number;
}
