import { ConfigurationException, optionCheck } from '#core';

const LEVELS = ['read committed', 'repeatable read', 'serializable'] as const;

/** The options of each function that makes transactions from a database library. */
export interface TransactionsOptions {
  /** By default the library's, or else the database's. SQLite is always serializable. */
  readonly isolationLevel?: 'read committed' | 'repeatable read' | 'serializable';
}

export type IsolationLevel = TransactionsOptions['isolationLevel'];

const unknownIn = optionCheck<TransactionsOptions>({ isolationLevel: true });

/** Checks the options of the function named `where`. */
export function isolationOf(where: string, options: TransactionsOptions = {}): IsolationLevel {
  const [unknown] = unknownIn(options);
  if (unknown) throw misconfigured(where, unknown.problem, unknown.remedy);
  const level = options?.isolationLevel;
  if (typeof options !== 'object' || (level !== undefined && !LEVELS.includes(level))) {
    const levels = LEVELS.map((each) => `'${each}'`).join(', ');
    const remedy = `Pass { isolationLevel } with one of ${levels}.`;
    throw misconfigured(where, 'That is not an isolation level.', remedy);
  }
  return level;
}

export function misconfigured(where: string, problem: string, remedy: string) {
  return new ConfigurationException([{ where, problem, remedy }]);
}
