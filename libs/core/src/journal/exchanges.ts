import { LRUCache } from 'lru-cache';
import { identityOf, type Principal } from '../contracts/principal.js';
import { outsideScope } from '../contracts/scope.js';
import type { ConversationRecord } from '../contracts/store-records.js';
import type { CommitChanges } from '../contracts/store.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { formatOf } from '../shared/crypto/sealing.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import type { Started } from '../state/entries.js';
import { fromFormat1Exchange, toStoredExchange, type StoredExchange } from '../state/exchange.js';
import { hasEnded, type RunState } from '../state/run-state.js';
import type { UnsignedRecord } from './run-record.js';

const EXCHANGE_FORMAT = 2;

/** An exchange with its place in its conversation. */
export type OpenedExchange = StoredExchange & Pick<ConversationRecord, 'sequence' | 'savedAt'>;

/** A conversation belongs to one principal, so guessing its id gives nobody else access. */
export function conversationKeyOf(
  keyring: Keyring,
  principal: Principal | undefined,
  conversationId: string,
): string {
  return keyring.digest('conversation', identityOf(principal) + JSON.stringify(conversationId));
}

const keysOfRuns = new WeakMap<Started, string>();

/** The key of a run's conversation. The one in its row is not signed, so this is made again, once. */
export function conversationOf(keyring: Keyring, start: Started, conversationId: string): string {
  const key = keysOfRuns.get(start) ?? conversationKeyOf(keyring, start.principal, conversationId);
  keysOfRuns.set(start, key);
  return key;
}

const placeOf = (key: string, sequence: number) => `conversation ${key} ${sequence}`;

export function openExchange(keyring: Keyring, record: ConversationRecord): OpenedExchange {
  const { key, sequence, savedAt, sealed } = record;
  const text = keyring.open(sealed, placeOf(key, sequence), "The conversation's history");
  const format = formatOf(sealed);
  if (format > EXCHANGE_FORMAT) throw new RunStateException('newer-format');
  const stored: StoredExchange =
    format === 1 ? fromFormat1Exchange(JSON.parse(text), sequence, savedAt) : JSON.parse(text);
  return { ...stored, sequence, savedAt };
}

/**
 * Exchanges that were opened or saved lately. The next message then skips decrypting them, and its
 * provider finds their encodings. One is used only while the store still has these very bytes.
 */
const recent = new LRUCache<string, { sealed: Uint8Array; stored: StoredExchange }>({
  maxSize: 8 * 2 ** 20,
  sizeCalculation: ({ sealed }) => sealed.length,
  ttl: 5 * 60_000,
  ttlAutopurge: true,
});

const remember = (place: string, sealed: Uint8Array, stored: StoredExchange) =>
  outsideScope(() => recent.set(place, { sealed, stored }));

/** As `openExchange`, for a run. What it gives is shared with later runs, and must not be changed. */
export function recallExchange(keyring: Keyring, record: ConversationRecord): OpenedExchange {
  const { key, sequence, savedAt, sealed } = record;
  const place = placeOf(key, sequence);
  const known = recent.get(place);
  if (known && Buffer.compare(known.sealed, sealed) === 0)
    return { ...known.stored, sequence, savedAt };
  const opened = openExchange(keyring, record);
  remember(place, sealed, opened);
  return opened;
}

/** The change that brings a run's exchange up to date, if it has one. */
export function saveExchange(
  keyring: Keyring,
  run: RunState,
  { owner, createdAt, conversationKey }: UnsignedRecord,
  isFirst: boolean,
): CommitChanges['saveConversation'] {
  const { conversation, start } = run;
  if (!conversation || start.conversationId === undefined) return undefined;
  const { sequence, dropped } = conversation;
  const key = conversationOf(keyring, start, start.conversationId);
  const [stored, place] = [toStoredExchange(run, createdAt), placeOf(key, sequence)];
  const sealed = keyring.seal(JSON.stringify(stored), place, EXCHANGE_FORMAT);
  if (run.status === 'completed') remember(place, sealed, stored);
  // A run of release 0.1, which has no title, saved nothing while it held its conversation.
  const isNew = isFirst || (conversation.title === undefined && conversationKey !== null);
  const waits = run.status !== 'running' && !hasEnded(run);
  return {
    key,
    sequence,
    owner,
    sealed,
    waits,
    ...(isNew ? { dropped } : { onlyIfPresent: true }),
  };
}
