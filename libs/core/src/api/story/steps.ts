import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { EnforcementPoint } from '../../contracts/policy-context.js';
import type { Json } from '../../shared/types.js';
import type { ModelTurn } from '../run-views.js';
import { explainDenial, explainOther, explainStop } from './reasons.js';

/** One thing that happened in a run, in plain words. */
export interface StoryStep {
  readonly time: string;
  readonly kind: 'model' | 'decision' | 'person' | 'tool' | 'run';
  readonly tone: 'plain' | 'accent' | 'good' | 'warn' | 'bad';
  readonly title: string;
  /** The tool or the model. */
  readonly subject?: string;
  /** The position of the call that it concerns. */
  readonly call?: number;
  /** Who did it, if that was a person. */
  readonly actorId?: string;
  /** Why, in Toolgate's words. */
  readonly reason?: string;
  readonly details: readonly string[];
  /** Another run that it concerns: a nested one, the one around it, or that of a first write. */
  readonly otherRunId?: string;
  readonly durationMs?: number;
  /** A check that passed, or bookkeeping. */
  readonly routine?: boolean;
  /** Content: the words of a rule, or a person's comment. */
  readonly words?: readonly string[];
  /** Content: what an approver changed, by path. */
  readonly changes?: readonly { readonly path: string; readonly from?: Json; readonly to: Json }[];
}

/** The content of the step that a record stands for. */
export type StepContent = (record: EvidenceRecord) => Pick<StoryStep, 'words' | 'changes'>;

type Wording = readonly [title: string, tone: StoryStep['tone'], routine?: boolean];

const CHECKS: Record<EnforcementPoint, string> = {
  BEFORE_TOOL_EXPOSURE: 'Offering tools',
  BEFORE_TOOL_EXECUTION: 'Call',
  BEFORE_TOOL_RESULT_REINJECTION: 'Result',
  BEFORE_PROVIDER_INVOCATION: 'Model request',
  BEFORE_RESPONSE_RETURN: 'Answer',
  BEFORE_WORKFLOW_RESUME: 'Resuming',
};

const DECISIONS: Record<NonNullable<EvidenceRecord['decision']>, Wording> = {
  ALLOW: ['allowed', 'good'],
  DENY: ['denied', 'bad'],
  REQUIRE_APPROVAL: ['needs approval', 'warn'],
  REQUIRE_CONFIRMATION: ['needs confirmation', 'warn'],
  REDACT: ['redacted', 'warn'],
  WITHHOLD: ['withheld', 'warn'],
};

const EVENTS: Partial<Record<string, Wording>> = {
  'approval requested': ['Approval requested', 'warn'],
  'approval endorsed': ['Approved, short of the quorum', 'good'],
  'approval approved': ['Approved', 'good'],
  'approval rejected': ['Rejected', 'bad'],
  'approval changed': ['Call changed', 'warn'],
  'approval change-refused': ['Change not accepted', 'bad'],
  'approval reminded': ['Reminder sent', 'plain'],
  'approval confirmation-reminded': ['Reminder sent', 'plain'],
  'approval escalated': ['Approval escalated', 'warn'],
  'approval refused': ['Decision not accepted', 'bad'],
  'approval expired': ['Approval expired', 'bad'],
  'approval cancelled': ['Approval closed with its run', 'plain'],
  'approval withdrawn': ['Withdrawn by the requester', 'plain'],
  'approval confirmation-requested': ['Confirmation requested', 'warn'],
  'approval confirmed': ['Confirmed by the requester', 'good'],
  'approval confirmation-withdrawn': ['Withdrawn by the requester', 'plain'],
  'approval confirmation-refused': ['Answer not accepted', 'bad'],
  'approval confirmation-expired': ['Confirmation expired', 'bad'],
  'approval confirmation-cancelled': ['Confirmation closed with its run', 'plain'],
  'tool.execution skipped': ['Skipped, since an earlier write failed or was refused', 'warn'],
  'tool.execution not-started': ['Write never reached its tool', 'plain'],
  'tool.execution intent': ['Write started', 'plain'],
  'tool.execution succeeded': ['Tool succeeded', 'good'],
  'tool.execution failed': ['Tool failed', 'bad'],
  'tool.execution pending': ['Write waits for its result', 'accent'],
  'tool.execution completed': ['Result arrived', 'plain'],
  'tool.execution nested': ['Tool started a nested run', 'plain'],
  'tool.execution unknown': ['Outcome unknown', 'warn'],
  'tool.execution conflict': ['A late result contradicts the settlement', 'bad'],
  'tool.execution repeated': ['Already done, so not run again', 'plain'],
  'tool.execution late-succeeded': ['Tool succeeded after its time was up', 'warn'],
  'tool.execution late-failed': ['Tool failed after its time was up', 'bad'],
  'tool.execution settled': ['Settled', 'accent'],
  'tool.execution reconciled': ['Settled automatically', 'accent'],
  'tool.execution effect-conflict': ['Not run, since its effect key was used otherwise', 'bad'],
  'tool.execution effect-pending': ['Not run, since the same effect was under way', 'warn'],
  'tool.execution paused': ['Held by a pause', 'warn'],
  'control paused': ['Writes paused', 'warn'],
  'control unpaused': ['Pause lifted', 'good'],
  'control erased': ['Data erased', 'good'],
  'control revoked': ['Old secrets revoked', 'good'],
  'control exported': ['Evidence exported', 'plain'],
  'control acknowledged': ['Acknowledged', 'plain'],
  'run paused': ['Run waits for a pause to be lifted', 'plain', true],
  'run cache-hit': ['Answered from the cache', 'plain'],
  'run delivery-failed': ['Event given up', 'warn'],
  'run delivery-retried': ['Event sent again', 'plain'],
  'run delivery-discarded': ['Event discarded', 'plain'],
  'run disclosed': ['Input disclosed', 'plain'],
  'run suspended': ['Run waits for a person', 'plain', true],
  'run pending': ['Run waits for a result', 'plain', true],
  'run nested': ['Started inside a tool', 'plain'],
  'run ready': ['Run ready to go on', 'plain', true],
  'run unknown': ['Run waits on an unknown outcome', 'plain', true],
  'run completed': ['Run completed', 'good'],
  'run failed': ['Run failed', 'bad'],
  'run interrupted': ['Run interrupted', 'warn'],
};

const count = (amount: number, noun: string) =>
  `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;

function wordingOf(record: EvidenceRecord): Wording {
  const { family, event = '', decision, enforcementPoint: point, exposed } = record;
  if (exposed && decision !== 'DENY') return [`${count(exposed.length, 'tool')} offered`, 'plain'];
  if (decision) {
    const [verdict, tone] = DECISIONS[decision];
    const routine = decision === 'ALLOW' && point !== 'BEFORE_TOOL_EXECUTION';
    return [`${point ? CHECKS[point] : 'Network request'} ${verdict}`, tone, routine];
  }
  const plain = (family === 'run' ? `run ${event}` : event).replaceAll('-', ' ');
  return EVENTS[`${family} ${event}`] ?? [plain.charAt(0).toUpperCase() + plain.slice(1), 'plain'];
}

/** Why a record is as it is. A run that policy stopped has the code of that denial. */
export function reasonOf(record: EvidenceRecord, all: readonly EvidenceRecord[]) {
  const { family, decision, enforcementPoint, reasonCode: code, sequence } = record;
  if (code === undefined) return undefined;
  if (decision === 'DENY' && enforcementPoint) return explainDenial(code);
  if (family !== 'run') return explainOther(code);
  const denial = all.findLast(
    (each) => each.sequence < sequence && each.decision === 'DENY' && each.reasonCode === code,
  );
  if (!denial?.enforcementPoint) return explainStop(code);
  const what = CHECKS[denial.enforcementPoint] + (denial.toolName ? ` of ${denial.toolName}` : '');
  return `${what} denied. ${explainDenial(code)}`;
}

function detailsOf(record: EvidenceRecord): string[] {
  const { exposed, hidden = [], requirement, subjectId, listener, attempt = 1 } = record;
  const details = hidden.map(
    (tool) => `${tool.toolName} hidden: ${explainDenial(tool.reasonCode)}`,
  );
  if (exposed?.length) details.unshift(exposed.join(', '));
  if (subjectId !== undefined) details.push(`about ${subjectId}`);
  else if (record.event?.startsWith('eras')) details.push('the whole tenant');
  if (record.filter) {
    const { workflowRunId, from, to } = record.filter;
    const limits = Object.entries({ run: workflowRunId, from, before: to });
    details.push(...limits.flatMap(([name, value]) => (value ? `${name} ${value}` : [])));
  }
  if (listener !== undefined) details.push(`listener ${listener}`);
  if (requirement?.permissions.length) {
    const { quorum, permissions, exceededLimits = [] } = requirement;
    details.push(`needs ${count(quorum, 'approver')} with ${permissions.join(' and ')}`);
    details.push(...exceededLimits.map((name) => `over the limit ${name}`));
  }
  return attempt > 1 ? [...details, `attempt ${attempt}`] : details;
}

function fromRecord(record: EvidenceRecord, all: readonly EvidenceRecord[]): StoryStep {
  const { time, family, decision, actorId, durationMs, parentRunId } = record;
  const [title, tone, routine] = wordingOf(record);
  const byPerson = family === 'approval' || actorId !== undefined;
  const other = record.childRunId ?? parentRunId ?? record.repeatOf?.replace(/-\d+$/, '');
  return {
    time,
    kind: decision ? 'decision' : byPerson ? 'person' : family === 'run' ? 'run' : 'tool',
    tone,
    title,
    subject: record.toolName ?? record.modelName,
    // A nested run's first record names a call of the run around it.
    call: parentRunId ? undefined : record.call,
    actorId,
    reason: reasonOf(record, all),
    details: detailsOf(record),
    otherRunId: other === record.workflowRunId ? undefined : other || undefined,
    durationMs,
    routine: routine && !actorId && (decision !== undefined || !record.reasonCode),
  };
}

function fromTurn(turn: ModelTurn, number: number): StoryStep {
  const { time, durationMs, providerName, modelName, usage } = turn;
  const details = [
    providerName,
    `${count(usage.inputTokens, 'token')} in, ${usage.outputTokens.toLocaleString('en')} out`,
  ];
  if (usage.cacheReadTokens > 0)
    details.push(`${usage.cacheReadTokens.toLocaleString('en')} cached`);
  const title = `Step ${number}`;
  return { time, kind: 'model', tone: 'accent', title, subject: modelName, details, durationMs };
}

/** Model turns and evidence in one order. Times can tie, but a turn always follows its check. */
export function stepsOf(
  turns: readonly ModelTurn[],
  evidence: readonly EvidenceRecord[],
  contentOf?: StepContent,
): StoryStep[] {
  const steps: StoryStep[] = [];
  let placed = 0;
  let requested = false;
  for (const record of evidence) {
    const turn = turns[placed];
    if (requested && turn && turn.time <= record.time) {
      steps.push(fromTurn(turn, ++placed));
      requested = false;
    }
    steps.push({ ...fromRecord(record, evidence), ...contentOf?.(record) });
    requested ||= record.enforcementPoint === 'BEFORE_PROVIDER_INVOCATION';
  }
  return [...steps, ...turns.slice(placed).map((turn, n) => fromTurn(turn, placed + n + 1))];
}
