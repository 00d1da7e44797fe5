import { existsSync } from 'node:fs';
import { createToolgate, PolicyConfiguration, type Toolgate } from 'toolgate/standalone';
import { awake, FIRST_RING, isViewsId, longestGrace, type HeldUp, type Store } from '#core';
import { SCHEMA_VERSION } from '#store';
import { CliError, type Values } from './command.js';
import { DATABASE_OPTIONS, locateDatabase } from './database.js';
import { readSetting } from './files.js';
import { warn } from './output.js';

const DEFAULT_SECRET_FILE = '.toolgate/secret';

export const READER_OPTIONS = {
  ...DATABASE_OPTIONS,
  'secret-file': {
    value: 'path',
    help: `A file with the application's secret. Default: $TOOLGATE_SECRET, then ${DEFAULT_SECRET_FILE}`,
  },
} as const;

export const SIGNER_OPTIONS = {
  ...READER_OPTIONS,
  'signing-key-file': {
    value: 'path',
    help: "The application's evidence.signingKey, if it has one. Default: $TOOLGATE_SIGNING_KEY",
  },
} as const;

type ReaderValues = Values<typeof SIGNER_OPTIONS>;

const unused = () => new CliError('No application has used this store yet, so it holds nothing.');

/** The store as a bystander may use it. Retention and checkpoints are the application's business. */
function readOnly(store: Store): Store {
  const refuse = () => Promise.reject(new CliError('This command does not change the store.'));
  return {
    ...store,
    // Content is shown only once that is recorded, which changes no run.
    commit: (commit) => (isViewsId(commit.run.id) ? store.commit(commit) : refuse()),
    listEarlierRuns: async () => false,
    setWakeAt: refuse,
    erase: refuse,
    raiseFlag: refuse,
    wakePaused: refuse,
    rekey: refuse,
    replaceSettings: refuse,
    addCheckpoint: refuse,
    prune: async () => 0,
    compactUsage: async () => undefined,
    countEarlierRuns: undefined,
    uncheckpointedRuns: async () => [],
    addSetting: () => Promise.reject(unused()),
  };
}

/** The store as an operator may change it, which is still not to prune it, sign for it or set it up. */
function writable(store: Store): Store {
  return {
    ...store,
    prune: async () => 0,
    uncheckpointedRuns: async () => [],
    async addSetting(name, value) {
      if (!(await store.readSettings()).has(FIRST_RING)) throw unused();
      await store.addSetting(name, value);
    },
  };
}

async function readSecret(path: string | undefined): Promise<string> {
  const useDefault = !process.env.TOOLGATE_SECRET && existsSync(DEFAULT_SECRET_FILE);
  const file = path ?? (useDefault ? DEFAULT_SECRET_FILE : undefined);
  const secret = await readSetting('secret-file', file, 'TOOLGATE_SECRET');
  if (secret) return secret;
  throw new CliError("Give the application's secret in TOOLGATE_SECRET or with --secret-file.");
}

type Work<T> = (toolgate: Toolgate, store: Store) => Promise<T>;

/** Opens an existing store for reading. */
export function withReader<T>(values: ReaderValues, read: Work<T>, signingKey?: string) {
  return withStore(values, readOnly, read, signingKey);
}

/** Opens an existing store for an operator's action. */
export function withWriter<T>(values: ReaderValues, act: Work<T>, signingKey?: string) {
  return withStore(values, writable, act, signingKey);
}

async function withStore<T>(
  values: ReaderValues,
  limit: (store: Store) => Store,
  work: Work<T>,
  signingKey?: string,
): Promise<T> {
  const database = await locateDatabase(values);
  const version = await database.schemaVersion();
  if (version === undefined) {
    throw new CliError(
      `There is no Toolgate store at ${database.name}. Use --sqlite or TOOLGATE_DATABASE_URL to say where it is.`,
    );
  }
  if (version < SCHEMA_VERSION) {
    throw new CliError(
      `The store at ${database.name} has schema version ${version}, and this release reads version ${SCHEMA_VERSION}. ` +
        'This command changes nothing. Run `toolgate migrate` on the same database first, or use the release of Toolgate that your application runs.',
    );
  }
  const store = limit(database.store);
  const secret = await readSecret(values['secret-file']);
  await store.open();
  const settleGraceMs = await longestGrace(store);
  const toolgate = await awake(() =>
    createToolgate({
      providers: {},
      policy: PolicyConfiguration.secure(),
      store,
      secret,
      evidence: { signingKey },
      recovery: false,
      settleGraceMs,
      logger: { warn, error: warn },
    }),
  );
  try {
    return await work(toolgate, store);
  } finally {
    await toolgate.close();
  }
}

export const readSigningKey = (values: ReaderValues) =>
  readSetting('signing-key-file', values['signing-key-file'], 'TOOLGATE_SIGNING_KEY');

/** A command has none of the application's operations and tools, which says nothing of a run. */
export function asBystander<Run extends { heldUp?: HeldUp }>(run: Run): Run {
  return run.heldUp?.reason === 'newer-format' ? run : { ...run, heldUp: undefined };
}
