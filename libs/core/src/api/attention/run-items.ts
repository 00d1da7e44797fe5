import { reviveFailure, summarizeFailure } from '../../contracts/failure.js';
import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { RunRecord, RunStatus } from '../../contracts/store-records.js';
import { checkedChain } from '../../journal/evidence-chain.js';
import { isLeftHalfDone } from '../../journal/flags.js';
import type { RunJournal } from '../../journal/run-journal.js';
import { isStillPaused } from '../../runner/paused-runs.js';
import { owedApproval } from '../../state/after-error.js';
import { fromRun, isoTime } from '../../state/describe.js';
import { describeFailure } from '../describe-failure.js';
import { describeUnknown, headerOf, heldUpBy } from '../run-views.js';
import type { Services } from '../services.js';
import { isStopAcknowledged, openConflicts } from './from-evidence.js';
import type { AttentionDetail, AttentionItem } from './items.js';

const MOVING: readonly RunStatus[] = ['running', 'ready', 'pending', 'paused'];

/** A run that was due by this time would have been taken by now, if any process could. */
export function overdueFrom({ store, settings }: Services): number {
  return store.now() - Math.max(settings.leaseMs, 2 * settings.recovery.intervalMs);
}

export function itemOf(
  record: Omit<RunRecord, 'mac'>,
  since: string,
  detail: AttentionDetail,
): AttentionItem {
  return { id: `${detail.kind}.${record.id}`, since, run: headerOf(record), ...detail };
}

export async function openWithEvidence({ journals }: Services, runId: string) {
  const stored = await journals.read(runId);
  const journal = journals.open(stored);
  const evidence = checkedChain(stored.run, stored.journal.map((each) => each.evidence).join(''));
  return { journal, evidence };
}

/** All that one run needs a person for. Flags only say where to look; this is what counts. */
export async function itemsOf(
  services: Services,
  { journal, evidence }: { journal: RunJournal; evidence: readonly EvidenceRecord[] },
): Promise<AttentionItem[]> {
  const { state, record, unreadable } = journal;
  const { status, effects, unsettled, phase } = state;
  const items: AttentionItem[] = [];

  const conflicts = openConflicts(evidence);
  if (conflicts[0])
    items.push(itemOf(record, conflicts[0].reportedAt, { kind: 'conflict', conflicts }));

  if (unsettled && (status === 'unknown' || status === 'cancelled')) {
    const outcome = describeUnknown(state, unsettled, services.settings.settleGraceMs);
    const doubted = evidence.findLast(({ event }) => event === 'intent');
    const since = doubted?.time ?? isoTime(phase.at);
    items.push(itemOf(record, since, { kind: 'unknown-outcome', outcome }));
  }

  if (isLeftHalfDone(state) && !isStopAcknowledged(evidence)) {
    const failure = phase.failure && summarizeFailure(fromRun(reviveFailure(phase.failure), state));
    const failureMessage = failure && describeFailure(failure);
    const canContinue = status === 'interrupted' && !unreadable;
    const begun = effects.find((effect) => effect.status !== 'done')?.toolName;
    const owedTool = canContinue ? (begun ?? owedApproval(state)?.request.tool.name) : undefined;
    items.push(
      itemOf(record, isoTime(phase.at), {
        kind: 'stopped',
        owedTool,
        effects,
        failure,
        failureMessage,
        canContinue,
      }),
    );
  }

  const { wakeAt } = record;
  const isOverdue = MOVING.includes(status) && wakeAt !== null && wakeAt <= overdueFrom(services);
  if (isOverdue && !(await isStillPaused(services, journal))) {
    const why = heldUpBy(services, journal) ?? { reason: 'not-taken' };
    items.push(itemOf(record, isoTime(wakeAt), { kind: 'held-up', ...why }));
  }
  return items;
}
