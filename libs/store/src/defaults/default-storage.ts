import { join } from 'node:path';
import {
  ConfigurationException,
  StoreException,
  type DefaultStorage,
  type Store,
  type ToolgateLogger,
} from '#core';
import { errorCode } from '../sql/driver.js';
import { sqliteStore } from '../sqlite/index.js';
import { whyDeployed } from './environment.js';
import { generateSecret, prepareFolder, readKey } from './folder.js';

const remedies = {
  store:
    "Pass postgresStore({ connectionString }) from 'toolgate/postgres', or " +
    "sqliteStore({ path }) from 'toolgate/sqlite' with a path on a disk that is kept.",
  secret:
    'Pass a random string that every replica shares and that you keep, such as the output of ' +
    '`openssl rand -base64 32`.',
};

/** Instances that share a store in memory must be able to read each other's runs. */
const memorySecrets = new WeakMap<Store, string>();

/** Fills in whichever of the store and the secret the application left out. */
export const defaultStorage: DefaultStorage = async (given, logger) => {
  const missing = (['store', 'secret'] as const).filter((option) => given[option] == null);
  const deployed = whyDeployed();
  if (deployed && missing.length > 0) {
    throw new ConfigurationException(
      missing.map((option) => ({
        where: option,
        problem: `${deployed} there is no default \`${option}\`. It is for NODE_ENV=development and test, since each replica would make its own.`,
        remedy: remedies[option],
      })),
    );
  }
  try {
    const store = given.store ?? (await defaultStore(logger));
    const secret = given.secret ?? (await defaultSecret(store));
    return { store, secret };
  } catch (cause) {
    if (cause instanceof StoreException) throw cause;
    throw new StoreException(
      `Toolgate could not set up .toolgate/ in the working directory (${errorCode(cause)}). ` +
        'Make it writable, or pass `store` and `secret`.',
      { cause },
    );
  }
};

async function defaultStore(logger: ToolgateLogger): Promise<Store> {
  if (process.env.NODE_ENV === 'test') return sqliteStore({ path: ':memory:' });
  const path = join(await prepareFolder(), 'toolgate.db');
  logger.warn(`Using the development store at ${path}. Pass \`store\` before you deploy.`);
  return sqliteStore({ path });
}

/** A secret lasts as long as the data that it seals. */
async function defaultSecret(store: Store): Promise<string> {
  if (store.persistent) return readKey(await prepareFolder());
  const secret = memorySecrets.get(store) ?? generateSecret();
  memorySecrets.set(store, secret);
  return secret;
}
