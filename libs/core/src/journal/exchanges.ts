import { identityOf, type Principal } from '../contracts/principal.js';
import type { ConversationRecord } from '../contracts/store-records.js';
import type { CommitChanges } from '../contracts/store.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { formatOf } from '../shared/crypto/sealing.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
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
  const key = conversationKeyOf(keyring, start.principal, start.conversationId);
  const text = JSON.stringify(toStoredExchange(run, createdAt));
  const sealed = keyring.seal(text, placeOf(key, sequence), EXCHANGE_FORMAT);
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
