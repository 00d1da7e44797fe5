import Database from 'better-sqlite3';
import { AUTO, desk, ORDER } from './desk.js';

/** `Transactions` written as an application would, on one SQLite connection. `faults` run once each. */
export function sqlitePayments() {
  const database = new Database(':memory:');
  database.exec('create table payments (order_id text, amount integer check (amount > 0))');
  const sql = (text, ...parameters) => {
    const prepared = database.prepare(text);
    return prepared.reader ? prepared.all(...parameters) : (prepared.run(...parameters), []);
  };
  let turn = Promise.resolve();
  const made = {
    sql,
    isDown: false,
    /** Called in place of the next commits of a payment, with the function that commits. */
    faults: [],
    count: () => sql('select * from payments').length,
    pay: ({ orderId, amount }, { transaction }) => {
      transaction.prepare('insert into payments values (?, ?)').run(orderId, amount);
      return { payment: made.count() };
    },
    transactions: {
      dialect: 'sqlite',
      query: async (_, text, parameters) => sql(text, ...parameters),
      transaction(work) {
        const result = turn.then(async () => {
          if (made.isDown) throw new Error('connect ECONNREFUSED');
          const before = made.count();
          database.exec('begin');
          try {
            const value = await work(database);
            const commit = () => database.exec('commit');
            await (made.count() > before && made.faults[0]
              ? made.faults.shift()(commit)
              : commit());
            return value;
          } finally {
            if (database.inTransaction) database.exec('rollback');
          }
        });
        turn = result.catch(() => undefined);
        return result;
      },
    },
  };
  return made;
}

/** The desk, with a transactional `refund` that runs at once. Its model asks for one, then says "ok". */
export async function transactionalDesk(database, { open = desk, refund, ...options } = {}) {
  const shop = await open({
    transactions: database.transactions,
    refund: { security: AUTO, transactional: true, execute: database.pay, ...refund },
    ...options,
  });
  shop.model.otherwise(({ messages }) =>
    messages.at(-1).role === 'tool' ? 'ok' : { calls: [{ name: 'refund', input: ORDER }] },
  );
  const runIds = async () =>
    (await shop.runs.list({ tenantId: 't1' })).items.map((run) => run.workflowRunId);
  return {
    ...shop,
    runId: async () => (await runIds())[0],
    told: () => shop.model.lastResults.map(({ isError, content }) => [isError, content])[0],
    /** What the evidence of the latest run says of its tools. */
    story: async () =>
      (await shop.evidenceOf((await runIds())[0]))
        .filter(({ family, event }) => family === 'tool.execution' && event)
        .map(({ event }) => event),
  };
}
