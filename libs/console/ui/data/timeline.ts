import type { EnforcementPoint, EvidenceRecord, ModelTurn, RunTimeline } from '#core';
import type { Tone } from '../parts/badges.js';
import type { IconName } from '../parts/icon.js';
import { count, words } from './format.js';

export interface Step {
  readonly time: string;
  readonly icon: IconName;
  readonly tone: Tone;
  readonly title: string;
  /** The tool or the model. */
  readonly subject?: string;
  readonly details: readonly (string | undefined)[];
  readonly durationMs?: number;
  /** A check that passed, or bookkeeping. Hidden until asked for. */
  readonly routine?: boolean;
}

const CHECKS: Record<EnforcementPoint, string> = {
  BEFORE_TOOL_EXPOSURE: 'Offering tools',
  BEFORE_TOOL_EXECUTION: 'Call',
  BEFORE_TOOL_RESULT_REINJECTION: 'Result',
  BEFORE_PROVIDER_INVOCATION: 'Model request',
  BEFORE_RESPONSE_RETURN: 'Answer',
  BEFORE_WORKFLOW_RESUME: 'Resuming',
};

type Wording = readonly [title: string, tone: Tone, routine?: boolean];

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
  'run suspended': ['Run waits for a person', 'plain', true],
  'run pending': ['Run waits for a result', 'plain', true],
  'run nested': ['Started inside a tool', 'plain'],
  'run ready': ['Run ready to go on', 'plain', true],
  'run unknown': ['Run waits on an unknown outcome', 'plain', true],
  'run completed': ['Run completed', 'good'],
  'run failed': ['Run failed', 'bad'],
  'run interrupted': ['Run interrupted', 'warn'],
};

function fromEvidence(record: EvidenceRecord): Step {
  const { time, family, event = '', decision, enforcementPoint: point, durationMs } = record;
  const subject = record.toolName ?? record.modelName;
  const details = [
    record.actorId && `by ${record.actorId}`,
    record.reasonCode === 'allowed' ? undefined : record.reasonCode,
    record.repeatOf && `repeats write ${record.repeatOf}`,
    (record.childRunId ?? record.parentRunId) && `run ${record.childRunId ?? record.parentRunId}`,
    (record.attempt ?? 1) > 1 ? `attempt ${record.attempt}` : undefined,
  ];
  if (record.exposed) {
    const hidden = record.hidden?.map((tool) => `${tool.toolName} hidden: ${tool.reasonCode}`);
    const title = `${count(record.exposed.length, 'tool')} offered`;
    const offered = record.exposed.join(', ');
    return { time, icon: 'shield', tone: 'plain', title, details: [offered, ...(hidden ?? [])] };
  }
  if (decision) {
    const [verdict, tone] = DECISIONS[decision];
    const title = `${point ? CHECKS[point] : 'Network request'} ${verdict}`;
    const routine = decision === 'ALLOW' && point !== 'BEFORE_TOOL_EXECUTION';
    return { time, icon: 'shield', tone, title, subject, details, routine };
  }
  const [title, tone, routine] = EVENTS[`${family} ${event}`] ?? [
    words(family === 'run' ? `run ${event}` : event),
    'plain',
  ];
  const icon = family === 'approval' ? 'person' : family === 'run' ? 'flag' : 'tool';
  return { time, icon, tone, title, subject, details, durationMs, routine };
}

function fromTurn(
  { time, durationMs, providerName, modelName, usage }: ModelTurn,
  n: number,
): Step {
  const details = [
    providerName,
    `${count(usage.inputTokens, 'token')} in, ${usage.outputTokens.toLocaleString('en')} out`,
    usage.cacheReadTokens > 0 ? `${usage.cacheReadTokens.toLocaleString('en')} cached` : undefined,
  ];
  const title = `Step ${n}`;
  return { time, icon: 'model', tone: 'accent', title, subject: modelName, details, durationMs };
}

/** Model turns and evidence in one order. Times can tie, but a turn always follows its check. */
export function stepsOf({ turns, evidence }: RunTimeline): Step[] {
  const steps: Step[] = [];
  let placed = 0;
  let requested = false;
  for (const record of evidence) {
    const turn = turns[placed];
    if (requested && turn && turn.time <= record.time) {
      steps.push(fromTurn(turn, ++placed));
      requested = false;
    }
    steps.push(fromEvidence(record));
    requested ||= record.enforcementPoint === 'BEFORE_PROVIDER_INVOCATION';
  }
  return [...steps, ...turns.slice(placed).map((turn, n) => fromTurn(turn, placed + n + 1))];
}
