import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { Conflict } from './items.js';

// Read from evidence, because a conflict or a stop may outlive its run's transcript.

const acknowledges = ({ event, reasonCode }: EvidenceRecord, what: string) =>
  event === 'acknowledged' && reasonCode === what;

const saysItHappened = ({ event, reasonCode }: EvidenceRecord) =>
  event?.endsWith('succeeded') === true || reasonCode === 'happened';

/** The conflicts that have come since one was last acknowledged. */
export function openConflicts(records: readonly EvidenceRecord[]): Conflict[] {
  const from = records.findLastIndex((record) => acknowledges(record, 'conflict'));
  const conflicts = new Map<string, Conflict>();
  for (const [position, { event, workflowRunId, call, time }] of records.entries()) {
    if (event !== 'conflict' || position < from) continue;
    const before = records
      .slice(0, position)
      .filter((record) => record.family === 'tool.execution' && record.call === call);
    const idempotencyKey = `${workflowRunId}-${call}`;
    conflicts.set(idempotencyKey, {
      toolName: before.find(({ toolName }) => toolName)?.toolName,
      idempotencyKey,
      // The late report is recorded just before its conflict.
      happened: before.slice(-1).some(saysItHappened),
      settledBy: before.findLast((record) => record.event === 'settled')?.actorId,
      reportedAt: time,
    });
  }
  return [...conflicts.values()];
}

/** Whether a person has seen that the run stopped, and it has neither run nor written since. */
export function isStopAcknowledged(records: readonly EvidenceRecord[]): boolean {
  const latest = records.findLast(
    (record) =>
      acknowledges(record, 'stopped') || record.event === 'resumed' || saysItHappened(record),
  );
  return latest?.event === 'acknowledged';
}
