import type { EvidenceRecord } from '../contracts/evidence-record.js';
import type { Effect } from '../shared/errors/toolgate-exception.js';

/** A run's effects from its evidence alone, which outlives its transcript. It has no call ids. */
export function recordedEffects(records: readonly EvidenceRecord[]): Effect[] {
  const writes = new Map<string, { toolName: string; open: Set<unknown>; done: boolean }>();
  for (const {
    family,
    event,
    workflowRunId,
    call,
    attempt,
    toolName = '',
    reasonCode,
  } of records) {
    if (family !== 'tool.execution') continue;
    const key = `${workflowRunId}-${call}`;
    if (event === 'intent' && !writes.has(key))
      writes.set(key, { toolName, open: new Set(), done: false });
    const write = writes.get(key);
    if (!write) continue;
    if (event === 'intent') write.open.add(attempt);
    else if (event?.endsWith('succeeded') || reasonCode === 'happened') write.done = true;
    else if (reasonCode === 'did-not-happen') write.open.clear();
    else if (event?.endsWith('failed') || event === 'not-started') write.open.delete(attempt);
  }
  return [...writes]
    .filter(([, { open, done }]) => done || open.size > 0)
    .map(([idempotencyKey, { toolName, done }]) => {
      return { toolName, toolCallId: '', idempotencyKey, status: done ? 'done' : 'unknown' };
    });
}
