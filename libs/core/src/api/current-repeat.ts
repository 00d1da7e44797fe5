import type { Approval } from '../contracts/approval.js';
import type { Journals } from '../journal/journals.js';
import { describeRepeat } from '../policy/repeats.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import type { ApprovalState } from '../state/approval-state.js';
import { isoTime } from '../state/describe.js';
import { statusOfWrite } from '../state/earlier-write.js';
import { parseIdempotencyKey } from '../state/run-state.js';

/**
 * Says where the first write stands now. A repeat can wait for days, and whoever decides it must
 * not read "still waiting" about a payment that has since been made.
 */
export async function withCurrentRepeat(
  journals: Journals,
  approval: Approval,
  { request }: ApprovalState,
): Promise<Approval> {
  const { repeatOf: noticed, status, reasons } = approval;
  if (!noticed || status !== 'pending') return approval;

  let repeatOf: EarlierWrite = { ...noticed, status: 'not-made' };
  for (const idempotencyKey of new Set([noticed.idempotencyKey, ...(request.repeats ?? [])])) {
    const current = await lookUp(journals, idempotencyKey);
    if (current.status === 'not-made') continue;
    repeatOf = { ...noticed, ...current };
    break;
  }
  const outdated = describeRepeat(noticed);
  return {
    ...approval,
    repeatOf,
    reasons: reasons.map((reason) => (reason === outdated ? describeRepeat(repeatOf) : reason)),
  };
}

async function lookUp(journals: Journals, idempotencyKey: string): Promise<Partial<EarlierWrite>> {
  const { runId } = parseIdempotencyKey(idempotencyKey);
  const write = { workflowRunId: runId, idempotencyKey };
  try {
    const { state, record } = await journals.load(runId);
    const status = statusOfWrite(state, idempotencyKey);
    return { ...write, requestedAt: isoTime(record.createdAt), status };
  } catch (error) {
    if (!(error instanceof IntegrityException || error instanceof RunStateException)) throw error;
    // A run that cannot be read may still have paid.
    return { ...write, status: 'unknown' };
  }
}
