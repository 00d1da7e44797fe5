import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { transformSync } from 'esbuild';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { compileFunction } from 'node:vm';
import pg from 'pg';
import Stripe from 'stripe';
import * as toolgate from 'toolgate/standalone';
import * as typeorm from 'typeorm';
import { describeWith } from '../support/describe-with.js';
import { allowAll, AUTO, desk } from '../support/desk.js';
import { startPostgres } from '../support/postgres.js';

const GUIDE = readFileSync('docs/guides/handle-errors.md', 'utf8');
const MODULES = { toolgate, typeorm, stripe: Stripe };

/** The classifier in the guide's block that starts with this file name. */
function recipe(name: string) {
  const [, source] = new RegExp(`^// ${name}\\.ts\\n(.*?)^\`\`\``, 'ms').exec(GUIDE);
  const { code } = transformSync(source, { loader: 'ts', format: 'cjs' });
  const module = { exports: {} };
  compileFunction(code, ['module', 'require', 'Error'])(module, (id) => MODULES[id], Error);
  return Object.values(module.exports)[0];
}

/** What the model is told of one call, or the class that an operator is shown. */
async function outcomeOf(execute, classifyError, name = 'addCustomer') {
  const options = { name, description: name, trust: 'trusted', security: AUTO, execute };
  const { ask, model, runs } = await desk({
    classifyError,
    tools: [toolgate.defineTool(options)],
    policy: allowAll({ allowedTools: ['*'] }),
    operation: { tools: [name] },
  });
  model.calls(name, {}).says('ok');
  return ask().then(
    () => model.lastResults[0].content,
    async ({ workflowRunId }) =>
      `unknown: ${(await runs.get(workflowRunId)).unknownOutcome.error.name}`,
  );
}

const Customer = new typeorm.EntitySchema({
  name: 'customers',
  columns: { id: { type: 'int', primary: true } },
});

describeWith('postgres')('the recipes for a database', () => {
  let server, pool, source, sqlite;
  beforeAll(async () => {
    server = await startPostgres({ fsync: 'off' });
    pool = new pg.Pool({ connectionString: server.url });
    await pool.query(`create table customers (
      id int primary key check (id > 0), parent int references customers);
      insert into customers values (1)`);
    const open = (options) =>
      new typeorm.DataSource({ entities: [Customer], ...options }).initialize();
    source = await open({ type: 'postgres', url: server.url });
    sqlite = await open({ type: 'better-sqlite3', database: ':memory:', synchronize: true });
    await sqlite.manager.insert(Customer, { id: 1 });
  });
  afterAll(async () => {
    await Promise.all([pool.end(), source.destroy(), sqlite.destroy()]);
    await server.stop();
  });
  const insert = (values) => () => pool.query(`insert into customers values (${values})`);

  test.each([
    ['pg', insert('1'), 'That already exists.'],
    ['a foreign key', insert('2, 9'), 'It refers to something that does not exist.'],
    ['a check', insert('-1'), 'One of its values is not allowed.'],
    ['TypeORM', () => source.manager.insert(Customer, { id: 1 }), 'That already exists.'],
    ['SQLite', () => sqlite.manager.insert(Customer, { id: 1 }), 'That already exists.'],
    [
      'Drizzle',
      () => drizzle(pool).execute(sql`insert into customers values (1)`),
      'That already exists.',
    ],
    [
      'a lost session',
      () => source.query('select pg_terminate_backend(pg_backend_pid())'),
      'unknown: QueryFailedError',
    ],
  ])('constraints: %s', async (_, execute, expected) => {
    expect(await outcomeOf(execute, recipe('constraints'))).toBe(expected);
  });

  test('constraints: a tool that is not named stays in doubt', async () => {
    expect(await outcomeOf(insert('1'), recipe('constraints'), 'transfer')).toBe(
      'unknown: DatabaseError',
    );
  });

  test('a missing row is unknown without its recipe, and a bug is unknown with it', async () => {
    const load = () => source.manager.findOneByOrFail(Customer, { id: 9 });
    expect(await outcomeOf(load, undefined)).toBe('unknown: EntityNotFoundError');
    expect(await outcomeOf(load, recipe('missing-rows'))).toBe(
      'Invalid input: There is no such record.',
    );
    const bug = async () => (await source.manager.findOneBy(Customer, { id: 9 })).id;
    expect(await outcomeOf(bug, recipe('missing-rows'))).toBe('unknown: TypeError');
  });
});

test.each([
  [402, 'card_error', 'The card was declined. Ask for another way to pay.'],
  [500, 'api_error', 'unknown: StripeAPIError'],
  [0, undefined, 'unknown: StripeConnectionError'],
])("the recipe for cards, when Stripe's SDK gets status %i", async (status, type, expected) => {
  const server = createServer((request, response) =>
    status
      ? response.writeHead(status).end(JSON.stringify({ error: { type, message: 'No' } }))
      : request.socket.destroy(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stripe = new Stripe('sk_test_loopback', {
    host: '127.0.0.1',
    port: server.address().port,
    protocol: 'http',
    maxNetworkRetries: 0,
    telemetry: false,
  });
  try {
    const charge = () => stripe.paymentIntents.create({ amount: 100, currency: 'eur' });
    expect(await outcomeOf(charge, recipe('cards'))).toBe(expected);
  } finally {
    server.closeAllConnections();
    server.close();
  }
});
