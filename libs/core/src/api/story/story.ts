import type { Approval, ApprovalDecision } from '../../contracts/approval.js';
import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { Principal } from '../../contracts/principal.js';
import { recordView, viewsOf } from '../../journal/views.js';
import { isViewsId } from '../../journal/run-record.js';
import { wireName } from '../../schema/index.js';
import { formatOf } from '../../shared/crypto/sealing.js';
import { RunStateException } from '../../shared/errors/run-exceptions.js';
import { recordedCalls, type RecordedCall } from '../../state/recorded-calls.js';
import { isOver, type RunState } from '../../state/run-state.js';
import {
  describeRun,
  headerOf,
  turnsOf,
  type RunHeader,
  type RunTimeline,
  type UnknownOutcome,
} from '../run-views.js';
import type { Services } from '../services.js';
import {
  contentOf,
  stepContent,
  withContent,
  type StoryCall,
  type StoryContent,
} from './content.js';
import { reasonOf, stepsOf, type StoryStep } from './steps.js';

// These name what is no content, so that a field which is added elsewhere is not shown by mistake.
const OF_RUN = ['pruned', 'failure', 'steps', 'usage', 'effects', 'heldUp'] as const;
const OF_APPROVAL = [
  'approvalId',
  'kind',
  'status',
  'toolName',
  'requesterId',
  'permissions',
  'quorum',
  'requestedAt',
  'expiresAt',
] as const;
const OF_DECISION = ['approverId', 'approved', 'decidedAt'] as const;
const OF_UNKNOWN = [
  'toolName',
  'idempotencyKey',
  'attempts',
  'startedAt',
  'permission',
  'settlesAt',
] as const;

/** What happened in a run. Only a story that was revealed to someone has content. */
export interface RunStory
  extends RunHeader, Pick<RunTimeline, (typeof OF_RUN)[number] | 'turns' | 'evidence'> {
  /** In plain words: why the run has failed, was cancelled or has stopped for now. */
  readonly whyStopped?: string;
  /** In plain words: what can no longer be told of this run, if anything. */
  readonly gone?: string;
  readonly calls: readonly StoryCall[];
  /** Model turns, decisions and all else, in order. */
  readonly timeline: readonly StoryStep[];
  readonly approvals: readonly (Pick<Approval, (typeof OF_APPROVAL)[number]> & {
    readonly decisions: readonly Pick<ApprovalDecision, (typeof OF_DECISION)[number]>[];
  })[];
  readonly unknownOutcome?: Pick<UnknownOutcome, (typeof OF_UNKNOWN)[number]>;
  /** Who has been shown its content, and when. */
  readonly views: readonly { readonly viewerId: string; readonly time: string }[];
  /** Absent unless it was asked for, and if it is gone. */
  readonly content?: StoryContent;
}

const GONE = {
  pruned:
    'The request, the arguments and results, the words of rules and people, and the answer are gone: ' +
    'they were pruned after the retention period, or erased. The evidence remains, and this is told from it.',
  'newer-format':
    'A later release of Toolgate has written to this run, so this one can read only its evidence.',
  earlier:
    'Toolgate 0.1 began this run. It kept a rule’s words only if they stopped the run or were told to ' +
    'the model, and did not keep a read’s input after defaults and pipes.',
};

function pick<T, Key extends keyof T>(value: T, keys: readonly Key[]): Pick<T, Key> {
  return Object.fromEntries(keys.map((key) => [key, value[key]])) as Pick<T, Key>;
}

export async function tellStory(
  services: Services,
  id: string,
  viewer: Principal | undefined,
): Promise<RunStory> {
  const { journals } = services;
  const stored = await journals.read(id);
  const isForeign = viewer && (viewer.tenantId ?? null) !== stored.run.tenantId;
  if (isForeign || isViewsId(id)) throw new RunStateException('not-found');
  const journal = journals.open(stored);
  const { state, unreadable } = journal;
  const evidence = journals.recordsOf(stored);
  const run = await describeRun(services, journal);
  const turns = turnsOf(journal);
  const calls = callsOf(state, evidence);

  const entries = viewer && journals.entriesOf(stored);
  const reveals = viewer && typeof entries === 'object';
  const views = await (reveals
    ? recordView(journals, stored.run, viewer.id)
    : viewsOf(journals, id));
  const first = stored.journal[0]?.sealed;
  const gone = unreadable ?? (first && formatOf(first) === 1 ? 'earlier' : undefined);
  const last = evidence.findLast(
    ({ family, event }) => family === 'run' && (event === run.status || event === 'continued'),
  );
  return {
    ...headerOf(stored.run),
    ...pick(run, OF_RUN),
    whyStopped: last && reasonOf(last, evidence),
    gone: gone && GONE[gone],
    content: reveals ? contentOf(state, run) : undefined,
    calls: reveals ? withContent(calls, state, evidence) : calls,
    timeline: stepsOf(
      turns,
      evidence,
      reveals ? stepContent(journal, entries.rest, evidence) : undefined,
    ),
    approvals: run.approvals.map((approval) => ({
      ...pick(approval, OF_APPROVAL),
      decisions: approval.decisions.map((decision) => pick(decision, OF_DECISION)),
    })),
    unknownOutcome: run.unknownOutcome && pick(run.unknownOutcome, OF_UNKNOWN),
    views: views.map(({ actorId = '', time }) => ({ viewerId: actorId, time })),
    turns,
    evidence,
  };
}

/** The calls in the evidence, and those that the run ended or stopped before it looked at. */
function callsOf(state: RunState, evidence: readonly EvidenceRecord[]): RecordedCall[] {
  const recorded = recordedCalls(evidence, state.status);
  if (state.calls.length === 0) return recorded;
  const byPosition = new Map(recorded.map((each) => [each.call, each]));
  return state.calls.map(
    ({ index, name }) =>
      byPosition.get(index) ?? {
        call: index,
        toolName: state.exposed?.find((each) => each === name || wireName(each) === name),
        outcome: isOver(state.status) ? 'not-run' : 'open',
      },
  );
}
