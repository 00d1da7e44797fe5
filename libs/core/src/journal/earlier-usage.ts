import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { StoredRun } from '../contracts/store-records.js';
import type { UsageRecord } from '../contracts/store-usage.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { formatOf } from '../shared/crypto/sealing.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { fromFormat1, type Started } from '../state/entries.js';
import { RunState } from '../state/run-state.js';
import { UsageRecords } from '../state/usage-records.js';
import { parseEvidence } from './evidence-chain.js';
import { journalPlace } from './run-journal.js';
import { isAuthentic, isViewsId } from './run-record.js';

const isDenial = ({ decision, enforcementPoint }: EvidenceRecord) =>
  decision === 'DENY' && enforcementPoint !== undefined;

/**
 * What the commits of release 0.1 after `afterVersion` would have added to the totals today. Later
 * commits have added their own. Nothing if the run is damaged.
 */
export function earlierUsage(
  keyring: Keyring,
  stored: StoredRun,
  afterVersion: number,
): UsageRecord[] | undefined {
  if (!isAuthentic(stored.run, keyring)) return undefined;
  if (isViewsId(stored.run.id)) return [];
  try {
    if (stored.journal[0]?.sealed) return fromEntries(keyring, stored, afterVersion);
    return afterVersion === 0 ? fromEvidence(stored) : [];
  } catch (error) {
    if (error instanceof IntegrityException || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

function fromEntries(keyring: Keyring, { run, journal }: StoredRun, afterVersion: number) {
  const records = new UsageRecords(run);
  let state: RunState | undefined;
  for (const { version, evidence, sealed } of journal) {
    if (!sealed || formatOf(sealed) !== 1) break;
    const text = keyring.open(sealed, journalPlace(run.id, version, evidence), 'A record');
    const entries = JSON.parse(text) as { readonly type: string }[];
    state ??= new RunState(run.id, entries.shift() as Started);
    for (const entry of entries.map(fromFormat1)) {
      state.apply(entry);
      if (version > afterVersion) records.add(entry, state);
    }
    // It had no entry for a denial.
    for (const { time } of version > afterVersion
      ? parseEvidence(run, evidence).filter(isDenial)
      : [])
      records.at(Date.parse(time), state.requests.at(-1)).denials++;
  }
  return records.all;
}

/** Evidence holds no tokens, so a run that was pruned can be counted but not priced. */
function fromEvidence({ run, journal }: StoredRun): UsageRecord[] {
  const records = new UsageRecords(run);
  const calls = new Set<number>();
  const requestedAt = new Map<string | undefined, number>();
  let mayHaveSpent = false;
  for (const record of parseEvidence(run, journal.map(({ evidence }) => evidence).join(''))) {
    const { family, event, call, approvalId } = record;
    const at = Date.parse(record.time);
    mayHaveSpent ||= record.enforcementPoint === 'BEFORE_PROVIDER_INVOCATION';
    if (isDenial(record)) records.at(at).denials++;
    if (call !== undefined && calls.size < calls.add(call).size) records.at(at).calls++;
    if (family !== 'approval') continue;
    if (event === 'requested') requestedAt.set(approvalId, at);
    if (event === 'approved' || event === 'rejected') {
      records.at(at).decidedApprovals++;
      records.at(at).approvalWaitMs += Math.max(0, at - (requestedAt.get(approvalId) ?? at));
    }
  }
  if (mayHaveSpent || calls.size > 0) records.at(run.createdAt).runs++;
  if (mayHaveSpent) records.at(run.createdAt).runsOfUnknownUsage++;
  return records.all;
}
