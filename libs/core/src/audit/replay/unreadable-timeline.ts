import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { RunRecord } from '../../contracts/store-records.js';
import { hasHadName } from '../../declare/lineage.js';
import { EXECUTION } from '../../runner/calls/review-call.js';
import { recordedEffects } from '../../state/recorded-effects.js';
import type { ReplayContext, Timeline } from './context.js';
import { useBlindly } from './limit-use.js';
import type { UndecidableReason } from './report.js';

/** A run of which only the evidence can be used. Its calls are undecidable, but still count against limits. */
export function unreadableTimeline(
  context: ReplayContext,
  { id, principalId, tenantId }: RunRecord,
  records: readonly EvidenceRecord[],
  reason: UndecidableReason,
): Timeline {
  const written = new Set(recordedEffects(records).map(({ idempotencyKey }) => idempotencyKey));
  const lastDecisions = new Map<
    number,
    { at: number; toolName: string; isAllowed: boolean; wrote: boolean }
  >();
  for (const { enforcementPoint, call, toolName, time, decision } of records) {
    if (enforcementPoint !== EXECUTION || call === undefined || toolName === undefined) continue;
    const wrote = written.has(`${id}-${call}`);
    lastDecisions.set(call, {
      at: Date.parse(time),
      toolName,
      isAllowed: decision === 'ALLOW',
      wrote,
    });
  }
  const calls = [...lastDecisions.values()].sort((a, b) => b.at - a.at);
  const who =
    principalId === null ? undefined : { id: principalId, tenantId: tenantId ?? undefined };
  let isCounted = false;

  return {
    id,
    get next() {
      return calls.at(-1);
    },
    step() {
      const call = calls.pop();
      if (!call) return;
      const { findings, registry, from } = context;
      const tool =
        registry.tools.get(call.toolName) ??
        [...registry.tools.values()].find((each) => hasHadName(each, call.toolName));
      if (tool && (tool.writes ? call.wrote : call.isAllowed))
        useBlindly(context, tool, who, call.at);
      if (call.at < from) return;
      if (!isCounted) findings.totals.runs++;
      isCounted = true;
      findings.addCall(tool?.name ?? call.toolName);
      findings.addUndecidable(tool?.name ?? call.toolName, reason);
    },
  };
}
