import type { Approval } from '../../contracts/approval.js';
import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import { explainReasonCode } from '../../contracts/reason-codes.js';
import type { RunJournal } from '../../journal/run-journal.js';
import { shownInput } from '../../policy/pinned-call.js';
import type { Json } from '../../shared/types.js';
import { canonical } from '../../shared/values/canonical.js';
import { reviewersNote } from '../../state/approval-state.js';
import { outcomeOf, writeOf, type Call } from '../../state/call-state.js';
import type { Entry } from '../../state/entries.js';
import type { RecordedCall } from '../../state/recorded-calls.js';
import type { RunState } from '../../state/run-state.js';
import type { Run, UnknownOutcome } from '../run-views.js';
import type { StepContent } from './steps.js';

// All of a story that is content is made here. It shows no more than the model and approvers were
// shown, so what the application hid, redacted or withheld stays so.

/** A call in a story. All but what `RecordedCall` has is content. */
export interface StoryCall extends RecordedCall {
  /** The name that the model used, if that is no tool's. */
  readonly calledAs?: string;
  /** As the model sent them: text if they were not JSON. Absent if they were not kept, as when too large. */
  readonly arguments?: Json;
  /** What the tool got or would get, without hidden fields, if that is not just the arguments. */
  readonly input?: Json;
  /** What the model was told of it. */
  readonly result?: Json;
  /**
   * Why `result` is not all that the tool returned: a rule `redacted` it, policy `withheld` it, it
   * is `unchecked` since the run has not taken it past policy, or it came `late`, after the model
   * had been told something else.
   */
  readonly hidden?: 'redacted' | 'withheld' | 'unchecked' | 'late';
}

/** What was asked and answered. */
export interface StoryContent {
  /** The message, or the object that was passed to `ask`. A call from the bridge or MCP has none. */
  readonly request?: Json;
  /** What a chat's customer typed, if the operation made another message of it. */
  readonly typed?: string;
  /** Without their data. */
  readonly attachments: readonly { readonly mediaType: string; readonly filename?: string }[];
  readonly conversationId?: string;
  readonly answer?: Json;
  readonly approvals: readonly Approval[];
  readonly unknownOutcome?: UnknownOutcome;
}

function parsed(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}

const parsedIfData = (text: string) => (/^\s*[[{]/.test(text) ? parsed(text) : text);

export function contentOf({ start, phase }: RunState, run: Run): StoryContent {
  const { message, typed, conversationId } = start;
  return {
    request: message?.json ? parsed(message.text) : message?.text,
    typed,
    attachments: (message?.attachments ?? []).map(({ mediaType, filename }) => ({
      mediaType,
      filename,
    })),
    conversationId,
    answer: phase.answer ? parsedIfData(phase.answer) : undefined,
    approvals: run.approvals,
    unknownOutcome: run.unknownOutcome,
  };
}

/** Adds its content to each of a run's calls, given in order. */
export function withContent(
  calls: readonly RecordedCall[],
  state: RunState,
  evidence: readonly EvidenceRecord[],
): StoryCall[] {
  // An approver's change replaces a call's arguments, and leaves the reply as it was.
  const sent = state.messages.flatMap((each) => (each.role === 'assistant' ? each.calls : []));
  const gates = new Map(
    evidence
      .filter(({ enforcementPoint }) => enforcementPoint === 'BEFORE_TOOL_RESULT_REINJECTION')
      .map(({ call, decision }) => [call, decision]),
  );
  return calls.map((recorded) => {
    // Of a run whose first commit failed, only the evidence was stored later.
    const call = state.calls[recorded.call];
    if (!call) return recorded;
    const given = call.oversized ? undefined : parsed((sent[call.index] ?? call).arguments);
    const input = inputOf(call);
    const isAsSent = input === undefined || canonical(input) === canonical(given);
    return {
      ...recorded,
      calledAs: recorded.toolName === undefined ? call.name : undefined,
      arguments: given,
      input: isAsSent ? undefined : input,
      ...(isCutOff(call, state) ? {} : resultOf(call, gates.get(call.index))),
    };
  });
}

/** A run that ends early answers its open calls for the record, and no model is told. */
function isCutOff(call: Call, { status, steps }: RunState): boolean {
  return (status === 'failed' || status === 'cancelled') && call.step === steps && !outcomeOf(call);
}

function inputOf(call: Call): Json | undefined {
  const pinned = writeOf(call)?.intent.pinned ?? call.approvals.at(-1)?.request.pinned;
  if (pinned) return shownInput(pinned);
  const { shown, input } = call.decided?.facts.pinned ?? {};
  return shown ?? input;
}

/** It reads the answer, and never the outcome, which is the result before policy saw it. */
function resultOf(
  call: Call,
  gate: EvidenceRecord['decision'],
): Pick<StoryCall, 'result' | 'hidden'> {
  const outcome = outcomeOf(call);
  if (gate === 'WITHHOLD' || gate === 'DENY') return { hidden: 'withheld' };
  if (outcome && (!gate || call.state.is !== 'answered')) return { hidden: 'unchecked' };
  if (call.state.is !== 'answered') return {};
  const { content, isError } = call.state.answer;
  if (!outcome) return { result: content };

  const note = reviewersNote(call.approvals, call.edit?.changed);
  const told = content.startsWith(note) ? content.slice(note.length) : content;
  if (isError === outcome.ok) return { result: told, hidden: 'late' };
  if (gate === 'REDACT') return { result: parsedIfData(told), hidden: 'redacted' };
  return { result: outcome.json ? parsed(told) : told };
}

/** Finds the words behind each record. It must be given the records in order. */
export function stepContent(
  journal: RunJournal,
  entries: readonly Entry[],
  evidence: readonly EvidenceRecord[],
): StepContent {
  const { state } = journal;
  const ofKind = <Kind extends Entry['type']>(kind: Kind) =>
    entries.filter((entry) => entry.type === kind) as Entry<Kind>[];
  // Each denial has an entry, but for the first ones of a run that release 0.1 began.
  const denials = evidence.filter((each) => each.decision === 'DENY' && each.enforcementPoint);
  const denied = new Map(
    ofKind('denied')
      .reverse()
      .map(({ reason }, index) => [denials.at(-1 - index), reason]),
  );
  const edits = ofKind('edited');
  const reasons = new Map(
    ofKind('acted').flatMap(({ reason }) => (reason ? [[journal.digest(reason), reason]] : [])),
  );
  const approvals = new Map(state.approvals.map((each) => [each.request.id, each]));

  function wordsOf(record: EvidenceRecord): readonly (string | undefined)[] {
    const { event = '', decision, approvalId = '', actorId } = record;
    if (decision === 'DENY')
      return [denied.has(record) ? denied.get(record) : wordsKeptBy01(record, state, entries)];
    if (record.reasonDigest) return [reasons.get(record.reasonDigest)];
    if (record.exposed) return ofKind('exposed')[0]?.reasons ?? [];
    if (decision?.startsWith('REQUIRE')) return wordsOfUnasked(record, state, evidence);
    const approval = approvals.get(approvalId);
    if (!approval) return [];
    if (event.endsWith('requested')) return approval.request.reasons;
    const isVote = ['endorsed', 'approved', 'rejected'].includes(event);
    const vote = approval.votes.find(
      (each) => each.approverId === actorId && each.approves === (event !== 'rejected'),
    );
    return isVote ? [vote?.note] : [];
  }

  return (record) => {
    const words = wordsOf(record).filter((each): each is string => Boolean(each));
    const edit = record.family === 'approval' && record.event === 'changed' && edits.shift();
    const before = approvals.get(record.approvalId ?? '')?.request.editable;
    const changes = Object.entries(edit ? edit.changed : {}).map(([path, to]) => {
      return { path, from: before?.[path], to };
    });
    return { ...(words.length > 0 && { words }), ...(edit && { changes }) };
  };
}

/** Why a call needed a person, if its run stopped before anyone was asked. A request says so itself. */
function wordsOfUnasked(
  { call = -1, sequence }: EvidenceRecord,
  state: RunState,
  evidence: readonly EvidenceRecord[],
): (string | undefined)[] {
  const policy = state.calls[call]?.decided?.facts.policy;
  if (!policy || evidence.findLast((each) => each.call === call)?.sequence !== sequence) return [];
  return [
    ...('confirmation' in policy ? (policy.confirmation?.reasons ?? []) : []),
    ...('requirements' in policy ? policy.requirements.map(({ reason }) => reason) : []),
  ];
}

const NOT_PERMITTED = /^This call is not permitted, so it did not run\. (.*)$/s;

/** Release 0.1 kept a rule's words only in what the model was told, or in the run's failure. */
function wordsKeptBy01(
  { call, reasonCode = '', enforcementPoint }: EvidenceRecord,
  state: RunState,
  entries: readonly Entry[],
): string | undefined {
  if (explainReasonCode(reasonCode)) return undefined;
  const answered = state.calls[call ?? -1]?.state;
  const told = answered?.is === 'answered' && NOT_PERMITTED.exec(answered.answer.content)?.[1];
  if (told) return told;
  const failure = entries
    .map((entry) => (entry.type === 'status' ? entry.failure?.fields : undefined))
    .find((each) => each?.reasonCode === reasonCode && each.enforcementPoint === enforcementPoint);
  return (failure?.decision as { reason?: string } | undefined)?.reason;
}
