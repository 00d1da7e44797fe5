import { limitKey, UNITS } from '../policy/limits.js';
import { NameBook } from '../registry/renames/name-book.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import type { Catalogue } from './catalogue.js';
import type { Services } from './services.js';

/** Whose use of the limits is wanted. Limits that are counted per tenant need only the tenant. */
export interface LimitUseQuery {
  /** Leave it out for callers without a tenant. */
  readonly tenantId?: string;
  /** For the limits that are counted per principal. */
  readonly principalId?: string;
  /** For those whose `per` is a function: a value that it gives. */
  readonly key?: string;
}

/** How much of one limit is taken, within its window up to now. */
export interface LimitUse {
  readonly toolName: string;
  readonly limit: string;
  readonly used: number;
}

const FIELDS = ['tenantId', 'principalId', 'key'];

/** It takes a catalogue, so that the command can ask about an application that it has not started. */
export async function limitUseOf(
  { store, keyring }: Services,
  { tools }: Catalogue,
  query: LimitUseQuery,
): Promise<LimitUse[]> {
  for (const [name, value] of Object.entries(query)) {
    if (!FIELDS.includes(name))
      throw new UsageException(`\`${name}\` is unknown. Use ${FIELDS.join(', ')}.`);
    if (value !== undefined && (typeof value !== 'string' || value === ''))
      throw new UsageException(`\`${name}\` must be text that is not empty.`);
  }
  const subjects = { tenant: null, principal: query.principalId, key: query.key };
  const names = new NameBook(store);
  await names.read();
  const use: LimitUse[] = [];
  for (const { name: toolName, limits } of tools) {
    const storedAs = names.storedAs('tool', toolName) ?? toolName;
    for (const { name, per, windowMs } of limits) {
      if (subjects[per] === undefined) continue;
      const key = limitKey(keyring, query.tenantId, storedAs, name, subjects[per]);
      const taken = await store.sumShares(key, store.now() - windowMs, '');
      use.push({ toolName, limit: name, used: taken / UNITS });
    }
  }
  return use;
}
