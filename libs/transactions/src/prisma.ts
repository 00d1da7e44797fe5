import { MAX_TIMER_MS, type Transactions } from '#core';
import { PROBE, transactionEnded } from './errors.js';
import { isolationOf, misconfigured, type TransactionsOptions } from './options.js';

/** A `PrismaClient`, with or without extensions. */
export interface PrismaDatabase<Tx = unknown> {
  $transaction(work: (tx: Tx) => Promise<never>): Promise<unknown>;
}

interface Operation {
  readonly args: unknown;
  readonly query: (args: unknown) => Promise<unknown>;
}

interface Client {
  // Prisma has no public way to ask for these two.
  readonly _activeProvider?: string;
  readonly _engineConfig?: { readonly adapter?: { readonly adapterName?: string } };
  $extends(extension: { query: { $allOperations(operation: Operation): unknown } }): Client;
  $transaction<T>(work: (tx: Client) => Promise<T>, options: object): Promise<T>;
  $queryRawUnsafe(sql: string, ...parameters: unknown[]): Promise<Record<string, unknown>[]>;
}

const LEVELS = {
  'read committed': 'ReadCommitted',
  'repeatable read': 'RepeatableRead',
  serializable: 'Serializable',
};

/**
 * Transactions on a Prisma client for PostgreSQL, or for SQLite through libSQL.
 * `context.transaction` is what `$transaction` gives, with the client's extensions.
 */
export function prismaTransactions<Tx>(
  prisma: PrismaDatabase<Tx>,
  options?: TransactionsOptions,
): Transactions<Tx> {
  const client = prisma as unknown as Client;
  const dialect = dialectOf(client);
  const level = isolationOf('prismaTransactions', options);
  const settings = {
    // Prisma would give up after 2 and 5 seconds. The tool's own timeout is the one that counts.
    maxWait: MAX_TIMER_MS,
    timeout: MAX_TIMER_MS,
    isolationLevel: level && dialect === 'postgres' ? LEVELS[level] : undefined,
  };

  return {
    dialect,
    transaction(work) {
      const operations = new Operations();
      return client.$extends(operations.extension).$transaction(async (tx) => {
        const result = await work(tx as Tx).finally(() => operations.finish());
        if (operations.anyFailed) await tx.$queryRawUnsafe(PROBE);
        return result;
      }, settings);
    },
    query: async (tx, sql, parameters) => (tx as Client).$queryRawUnsafe(sql, ...parameters),
  };
}

/**
 * The operations of one transaction. One of them can be several statements, and Prisma would send
 * the rest after a rollback, where each commits alone. So the transaction ends only after them.
 */
class Operations {
  anyFailed = false;
  private isOpen = true;
  private readonly running = new Set<Promise<unknown>>();

  readonly extension = {
    query: {
      $allOperations: async ({ args, query }: Operation) => {
        const isProbe = Array.isArray(args) && args[0] === PROBE;
        if (!this.isOpen && !isProbe) throw transactionEnded();
        const operation = Promise.resolve(query(args));
        this.running.add(operation);
        try {
          return await operation;
        } catch (error) {
          this.anyFailed = true;
          throw error;
        } finally {
          this.running.delete(operation);
        }
      },
    },
  };

  async finish(): Promise<void> {
    this.isOpen = false;
    await Promise.allSettled(this.running);
  }
}

function dialectOf(client: Client): Transactions['dialect'] {
  const refuse = (problem: string, remedy: string) =>
    misconfigured('prismaTransactions', problem, remedy);
  const provider = typeof client?.$transaction === 'function' && client._activeProvider;
  if (provider === 'postgresql') return 'postgres';
  if (provider !== 'sqlite') {
    throw refuse(
      provider ? `The provider "${provider}" is not supported.` : 'That is not a PrismaClient.',
      'Pass a PrismaClient for PostgreSQL or SQLite.',
    );
  }
  if (client._engineConfig?.adapter?.adapterName === '@prisma/adapter-better-sqlite3') {
    throw refuse(
      "With better-sqlite3, Prisma has one connection, so a tool's rollback would undo other writes.",
      'Use @prisma/adapter-libsql, which opens the same file.',
    );
  }
  return 'sqlite';
}
