import type { EnforcementPoint, EvidenceRecord } from '#core';

/** A refusal, by the policy, a rule, a guard, a limit or validation. */
export interface Denial {
  /** Absent if the refusal is about no declared tool: a model, an answer, a resume, a made-up name. */
  readonly toolName?: string;
  readonly enforcementPoint: EnforcementPoint;
  readonly reasonCode: string;
}

/** A read leaves evidence when it ends, and a write before it starts. */
const SIGNS_OF_RUNNING = new Set<string | undefined>(['intent', 'succeeded', 'failed']);

const isSameRun = (a: EvidenceRecord, b?: EvidenceRecord) => a.workflowRunId === b?.workflowRunId;

/** The tools that the model was shown in the run that started last. Nothing if no run has. */
export function exposedIn(evidence: readonly EvidenceRecord[]): readonly string[] | undefined {
  const start = evidence.findLast(({ sequence }) => sequence === 1);
  if (!start) return undefined;
  return evidence.find((record) => record.exposed && isSameRun(record, start))?.exposed ?? [];
}

/** One tool name per call that was started, however many attempts it took. */
export function ranIn(evidence: readonly EvidenceRecord[]): string[] {
  const calls = new Map<string, string>();
  for (const { family, event, workflowRunId, call, toolName } of evidence) {
    if (family === 'tool.execution' && SIGNS_OF_RUNNING.has(event)) {
      calls.set(`${workflowRunId}-${call}`, toolName!);
    }
  }
  return [...calls.values()];
}

/** One tool name per approval that was asked for. The request that follows a change is the same one. */
export function suspendedIn(evidence: readonly EvidenceRecord[]): string[] {
  const approvals = evidence.filter(({ family }) => family === 'approval');
  return askedIn(
    approvals.filter((_, position) => approvals[position - 1]?.event !== 'changed'),
    'requested',
  );
}

/** One tool name per confirmation that was asked for. */
export const askedToConfirmIn = (evidence: readonly EvidenceRecord[]) =>
  askedIn(evidence, 'confirmation-requested');

function askedIn(evidence: readonly EvidenceRecord[], request: string): string[] {
  return evidence
    .filter(({ family, event }) => family === 'approval' && event === request)
    .map(({ toolName }) => toolName!);
}

export function denialsIn(evidence: readonly EvidenceRecord[]): Denial[] {
  return evidence.flatMap(({ enforcementPoint, decision, toolName, reasonCode, hidden }) => {
    if (!enforcementPoint) return [];
    const denied = hidden ?? (decision === 'DENY' ? [{ toolName, reasonCode: reasonCode! }] : []);
    return denied.map((denial) => ({ ...denial, enforcementPoint }));
  });
}

/** What happened, for the message of an assertion that failed. */
export function describeActivity(evidence: readonly EvidenceRecord[]): string {
  if (evidence.length === 0) return 'No run has started.';
  // After a reset, a run can be resumed whose start is forgotten.
  const exposed = exposedIn(evidence) ?? [];
  const denied = denialsIn(evidence).map(
    ({ toolName, reasonCode, enforcementPoint }) =>
      `${toolName ? `${toolName}: ` : ''}${reasonCode} at ${enforcementPoint}`,
  );
  const confirm = askedToConfirmIn(evidence);
  const asked = { suspended: suspendedIn(evidence), ...(confirm.length > 0 && { confirm }) };
  return Object.entries({ exposed, ran: ranIn(evidence), ...asked, denied })
    .map(([label, items]) => `  ${`${label}:`.padEnd(11)}${items.join(', ') || 'nothing'}`)
    .join('\n');
}
