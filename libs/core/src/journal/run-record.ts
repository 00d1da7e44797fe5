import { randomUUID } from 'node:crypto';
import type { Keyring } from '../shared/crypto/keyring.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import type { RunRecord } from '../contracts/store-records.js';

export type UnsignedRecord = Omit<RunRecord, 'mac'>;

let lastMs = 0;
let counter = 0;

/** A version 7 UUID, so that ids sort by time and inserts stay at one end of the index. */
export function newRunId(now: number): string {
  counter = now > lastMs ? 0 : counter + 1;
  lastMs = Math.max(now, lastMs);
  const time = lastMs.toString(16).padStart(12, '0');
  const sequence = (counter & 0xfff).toString(16).padStart(3, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${sequence}${randomUUID().slice(18)}`;
}

/** Sorts after the id of every run that was made before `time`, and before all others. */
export function runIdFloor(time: number): string {
  const hex = Math.max(0, Math.floor(time)).toString(16).padStart(12, '0');
  return `${hex.slice(0, 8)}-${hex.slice(8)}-0000-0000-000000000000`;
}

/** The id of the chain that records who has seen a run's content: the run's, as a version 8 UUID. */
export function viewsIdOf(runId: string): string {
  return `${runId.slice(0, 14)}8${runId.slice(15)}`;
}

export const isViewsId = (id: string) => id[14] === '8';

/** Whether some process holds the run at this time. */
export function isLeased({ status, wakeAt }: UnsignedRecord, now: number): boolean {
  return status === 'running' && (wakeAt ?? 0) > now;
}

export function isRunId(id: unknown): id is string {
  return typeof id === 'string' && /^[0-9a-f-]{36}$/.test(id);
}

/** Leaves out `wakeAt` and `conversationKey`, which the store changes without a commit. */
function authenticated(run: UnsignedRecord): string {
  return JSON.stringify([
    run.id,
    run.operation,
    run.tenantId,
    run.principalId,
    run.owner,
    run.status,
    run.version,
    run.fence,
    run.requestKey,
    run.evidenceCount,
    run.evidenceHead,
    run.createdAt,
    run.updatedAt,
    run.endedAt,
  ]);
}

export function signRunRecord(run: UnsignedRecord, keyring: Keyring): RunRecord {
  return { ...run, mac: keyring.sign('run', authenticated(run)) };
}

export function isAuthentic(run: RunRecord, keyring: Keyring): boolean {
  return keyring.verify('run', authenticated(run), run.mac);
}

export function tampered(runId: string, what: string): IntegrityException {
  const error = new IntegrityException(`Run ${runId} is refused: ${what}.`);
  error.workflowRunId = runId;
  return error;
}
