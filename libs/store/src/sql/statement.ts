import { sql, type CompiledQuery, type Expression, type RawBuilder, type SqlBool } from 'kysely';
import { StoreException } from '#core';
import type { Dialect } from './dialect.js';

/** What a statement is built from. */
export interface Sql<Args> extends Pick<Dialect, 'db'> {
  readonly dialect: Dialect;
  /** A placeholder for one of the statement's arguments. */
  readonly arg: <Name extends keyof Args & string>(name: Name) => RawBuilder<Args[Name]>;
  /** Every statement that can be part of a `Chain` must change nothing unless this holds. */
  readonly allowed: Expression<SqlBool>;
}

/** A query that is compiled and prepared once, and run with different arguments. */
export interface Statement<Row = unknown> {
  readonly id: number;
  readonly build: (sql: Sql<never>) => { compile(): CompiledQuery<Row> };
}

/** A statement with its arguments. */
export interface Call<Row = unknown> {
  readonly statement: Statement<Row>;
  readonly args: object;
}

export interface Compiled {
  readonly text: string;
  /** The argument that goes in each placeholder. */
  readonly names: readonly string[];
}

let statementCount = 0;

/** Defines a statement, and returns the function that gives it arguments. */
export function statement<Args extends object, Row>(
  build: (sql: Sql<Args>) => { compile(): CompiledQuery<Row> },
): (args: Args) => Call<Row> {
  const defined = { id: ++statementCount, build } as Statement<Row>;
  return (args) => ({ statement: defined, args });
}

/** Gives the function that changes a write, so that it does nothing while `obstacles` has a row. */
export function unlessExists<Args extends object>(
  obstacles: (sql: Sql<Args>) => Expression<unknown>,
): (write: Call, args: Args) => Call {
  const guarded = new WeakMap<Statement, (args: Args) => Call>();
  return (write, args) => {
    let guard = guarded.get(write.statement);
    if (!guard) {
      const { build } = write.statement;
      guard = statement((q: Sql<Args>) => {
        const allowed = sql<SqlBool>`${q.allowed} and not exists ${obstacles(q)}`;
        return build({ ...q, allowed } as never);
      });
      guarded.set(write.statement, guard);
    }
    return guard(Object.assign(args, write.args));
  };
}

/** Lets a statement be raw SQL. */
export function raw<Row>({ db }: Dialect, query: RawBuilder<Row>) {
  return { compile: () => query.compile(db) };
}

export function compile(
  { build }: Statement,
  dialect: Dialect,
  allowed: Expression<SqlBool> = sql`true`,
): Compiled {
  // Each parameter is compiled with its argument's name as its value.
  const arg = (name: string) => sql.val(name) as RawBuilder<never>;
  const query = build({ db: dialect.db, dialect, arg, allowed }).compile();
  return { text: query.sql, names: query.parameters as string[] };
}

/** Puts arguments in placeholder order, refusing what would not read back the same everywhere. */
export function bind(names: readonly string[], args: object, dialect: Dialect): unknown[] {
  return names.map((name) => {
    const value = (args as Record<string, unknown>)[name];
    if (Array.isArray(value)) {
      for (const item of value) checkText(name, item);
      return dialect.encodeList(value);
    }
    if (typeof value === 'string') checkText(name, value);
    if (typeof value === 'number' && !Number.isInteger(value)) {
      throw new StoreException(`The store cannot take this ${name}: it is not a whole number.`);
    }
    return value;
  });
}

/** PostgreSQL refuses NUL, and UTF-8 would make two ids with lone surrogates into one. */
function checkText(name: string, text: string): void {
  if (text.includes('\0') || !text.isWellFormed()) {
    throw new StoreException(
      `The store cannot take this ${name}: it holds a NUL character or a lone surrogate.`,
    );
  }
}
