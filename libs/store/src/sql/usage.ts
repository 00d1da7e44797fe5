import { hash } from 'node:crypto';
import { sql, type Expression } from 'kysely';
import { USAGE_COUNTERS, type UsageRecord, type UsageSumQuery } from '#core';
import type { Dialect } from './dialect.js';
import { lock, query, type Driver } from './driver.js';
import { raw, statement, type Call, type Sql } from './statement.js';

/*
 * A commit only appends to `toolgate_usage_changes`, so no commit waits for another. Compacting
 * moves those rows into totals by day, and a sum reads both. The totals are kept twice, since those
 * without principals are far fewer.
 */

const TOTALS = 'toolgate_usage';
const PRINCIPALS = 'toolgate_usage_by_principal';
const CHANGES = 'toolgate_usage_changes';

const KEY = ['day', 'tenantId', 'principalId', 'operation', 'provider', 'model'] as const;
const FIELDS = [...KEY, ...USAGE_COUNTERS];

/** Changes to a transaction. */
const BATCH = 250;
const DAY_MS = 86_400_000;

const nameOf = (field: string) => field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const column = (field: string) => sql.ref(nameOf(field));
const columns = sql.join(FIELDS.map(column));

/** The statements of the migration that makes these tables. */
export function usageTables({ types: { text, amount, serial, integer }, clustered }: Dialect) {
  const fields = [
    ...KEY.map((field) => `${nameOf(field)} ${text} not null`),
    ...USAGE_COUNTERS.map((field) => `${nameOf(field)} ${amount} not null`),
  ].join(', ');
  return [
    `create table ${CHANGES} (id ${serial} primary key, ${fields})`,
    // `rest` is a hash of the rest of the key, which may be too long for an index.
    ...[TOTALS, PRINCIPALS].map(
      (table) => `create table ${table} (
        ${fields}, rest ${text} not null, primary key (day, tenant_id, rest)
      ) ${clustered}`,
    ),
    `create table toolgate_usage_counted (
      run_id ${text} not null primary key, version ${integer} not null
    ) ${clustered}`,
  ];
}

export const addUsage = statement(({ dialect, arg, allowed }: Sql<UsageRecord>) =>
  raw(
    dialect,
    sql`insert into ${sql.table(CHANGES)} (${columns})
      select ${sql.join(FIELDS.map(arg))} where ${allowed}`,
  ),
);

const findChange = statement(({ dialect }: Sql<object>) =>
  raw(dialect, sql`select id from ${sql.table(CHANGES)} order by id limit 1`),
);

const takeChanges = statement(({ dialect }: Sql<object>) =>
  raw(
    dialect,
    sql<UsageRecord>`delete from ${sql.table(CHANGES)}
      where id <= (select max(id) from (
        select id from ${sql.table(CHANGES)} order by id limit ${sql.lit(BATCH)}
      ) as first)
      returning ${sql.join(FIELDS.map((field) => sql`${column(field)} as ${sql.id(field)}`))}`,
  ),
);

/** It takes each record as a JSON array, so that any number of them are one statement. */
function addTo(table: string) {
  const sums = USAGE_COUNTERS.map(nameOf).map((c) => `${c} = ${table}.${c} + excluded.${c}`);
  return statement(({ dialect, arg }: Sql<{ records: string[] }>) => {
    const { json, amount } = dialect.types;
    const values = [...FIELDS, 'rest'].map((field, index) =>
      field === 'rest' || index < KEY.length
        ? `item ->> ${index}`
        : `cast(item ->> ${index} as ${amount})`,
    );
    return raw(
      dialect,
      sql`with given (line) as ${dialect.rowsOf(arg('records'))},
          parsed (item) as materialized (select cast(line as ${sql.raw(json)}) from given)
        insert into ${sql.table(table)} (${columns}, rest)
        select ${sql.raw(values.join(', '))} from parsed where true
        on conflict (day, tenant_id, rest) do update set ${sql.raw(sums.join(', '))}`,
    );
  });
}

const encode = (records: readonly (UsageRecord & { rest: string })[]) => ({
  records: records.map((each) => JSON.stringify([...FIELDS.map((name) => each[name]), each.rest])),
});

const addToTotals = addTo(TOTALS);
const addToPrincipals = addTo(PRINCIPALS);

/** One record for each key. */
function merge(records: readonly UsageRecord[], byPrincipal: boolean) {
  const merged = new Map<string, UsageRecord & { rest: string }>();
  for (const record of records) {
    const { day, tenantId, operation, provider, model } = record;
    const principalId = byPrincipal ? record.principalId : '';
    const key = `${day}\0${tenantId}\0${principalId}\0${operation}\0${provider}\0${model}`;
    const sum = merged.get(key);
    if (sum) for (const name of USAGE_COUNTERS) sum[name] += record[name];
    else {
      const rest = hash('sha256', key, 'base64url').slice(0, 20);
      merged.set(key, { ...record, principalId, rest });
    }
  }
  return [...merged.values()];
}

export async function compactUsage(driver: Driver, keepGoing: () => boolean): Promise<void> {
  if ((await driver.read(findChange({}))).length === 0) return;
  for (let taken = BATCH; taken >= BATCH && keepGoing();) {
    taken = await driver.transaction(function* () {
      yield* lock(['usage']);
      const changes = yield* query(takeChanges({}));
      const byPrincipal = merge(changes, true);
      yield addToPrincipals(encode(byPrincipal));
      yield addToTotals(encode(merge(byPrincipal, false)));
      return changes.length;
    }, false);
  }
}

const selectDays = statement(({ dialect }: Sql<object>) =>
  raw(
    dialect,
    sql<{ day: string | null }>`select min(day) as day from ${sql.table(TOTALS)}
      union all select max(day) from ${sql.table(TOTALS)}
      union all select distinct day from ${sql.table(CHANGES)}`,
  ),
);

/** The days in range that may have usage. Naming each lets one index serve any tenant, or all. */
async function daysOf(driver: Driver, { from = '', to = '~' }: UsageSumQuery): Promise<string[]> {
  const known = (await driver.read(selectDays({}))).flatMap(({ day }) => day ?? []).sort();
  const days: string[] = [];
  const last = Date.parse(known.at(-1) ?? '');
  for (let time = Date.parse(known[0] ?? ''); time <= last; time += DAY_MS)
    days.push(new Date(time).toJSON().slice(0, 10));
  return days.filter((day) => day >= from && day < to);
}

type Selection = { days: string[]; tenantId: string | undefined };
const sums = new Map<string, (args: Selection) => Call<UsageRecord>>();

function defineSum(groupBy: readonly string[], oneTenant: boolean) {
  return statement(({ dialect, arg }: Sql<Selection>) => {
    const tenant: Expression<unknown> = oneTenant ? sql`tenant_id = ${arg('tenantId')}` : sql`true`;
    const grouped = sql.join(groupBy.map(column));
    const sum = (field: string) => sql`sum(${column(field)})`;
    const part = (table: string) =>
      sql`select ${grouped}, ${sql.join(USAGE_COUNTERS.map((c) => sql`${sum(c)} as ${column(c)}`))}
        from ${sql.table(table)} where ${dialect.isIn('day', arg('days'))} and ${tenant}
        group by ${grouped}`;
    const selected = [
      ...KEY.map((field) => [field, groupBy.includes(field) ? column(field) : sql`''`] as const),
      ...USAGE_COUNTERS.map((field) => [field, sum(field)] as const),
    ].map(([field, value]) => sql`${value} as ${sql.id(field)}`);
    const totals = groupBy.includes('principalId') ? PRINCIPALS : TOTALS;
    return raw(
      dialect,
      sql<UsageRecord>`select ${sql.join(selected)}
        from (${part(totals)} union all ${part(CHANGES)}) as parts group by ${grouped}`,
    );
  });
}

export async function sumUsage(driver: Driver, query: UsageSumQuery): Promise<UsageRecord[]> {
  const { tenantId } = query;
  const groupBy = KEY.filter((field) => query.groupBy.includes(field));
  const shape = `${groupBy.join()} ${tenantId === undefined}`;
  const select = sums.get(shape) ?? defineSum(groupBy, tenantId !== undefined);
  sums.set(shape, select);
  return driver.read(select({ days: await daysOf(driver, query), tenantId }));
}
