import { loggable } from '../../shared/logger.js';

/** Where drivers and ORMs keep the database's own error, and its code. */
const WRAPPERS = ['cause', 'driverError', 'original', 'meta', 'driverAdapterError'];
const CODES = ['code', 'originalCode', 'kind'];
const MAX_DEPTH = 5;

function codesOf(error: unknown, depth = 0): string[] {
  if (typeof error !== 'object' || error === null || depth > MAX_DEPTH) return [];
  const fields = error as Record<string, unknown>;
  return [
    ...CODES.map((name) => fields[name]).filter((code) => typeof code === 'string'),
    ...WRAPPERS.flatMap((name) => codesOf(fields[name], depth + 1)),
  ];
}

const hasCode = (pattern: RegExp) => (error: unknown) =>
  codesOf(error).some((code) => pattern.test(code));

// These only choose between trying again and giving up. What happened is for the receipt to say.

/** A serialization failure or a deadlock, by its SQLSTATE or by Prisma's or SQLite's name for it. */
export const isContention = hasCode(
  /^(40001|40P01|P2034|TransactionWriteConflict|SQLITE_BUSY\w*|SQLITE_LOCKED\w*)$/,
);

/** An earlier statement failed, so PostgreSQL takes no more in this transaction. */
export const isAborted = hasCode(/^25P02$/);

/** A constraint or a trigger said no, as a deferred one does at the commit. */
export const isViolation = hasCode(
  /^(2[237][0-9A-Z]{3}|P000[0-4]|P200[234]|\w+ConstraintViolation|SQLITE_CONSTRAINT\w*)$/,
);

/** An SQLSTATE, one of Prisma's or SQLite's codes, or the system's. No other text is logged. */
const LOGGABLE_CODE = /^(?:[0-9A-Z]{5}|SQLITE_[A-Z_]{1,30}|E[A-Z_]{3,15})$/;

/** Tells an outage from a missing table or grant, without the error's message. */
export function describeDatabaseError(error: unknown): string {
  const codes = new Set(codesOf(error).filter((code) => LOGGABLE_CODE.test(code)));
  return [loggable(error), ...codes].join(' ');
}
