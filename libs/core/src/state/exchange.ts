import type { Exchange, ExchangeApproval, ExchangeCall } from '../contracts/conversation.js';
import { reviveFailure, summarizeFailure } from '../contracts/failure.js';
import type { PastCall } from '../contracts/policy-context.js';
import type { Principal } from '../contracts/principal.js';
import { shownInput } from '../policy/pinned-call.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { expiryOf, type ApprovalState } from './approval-state.js';
import { outcomeOf, writeOf, type Call } from './call-state.js';
import { forRequester, fromRun, isoTime } from './describe.js';
import type { StoredResult, TranscriptMessage } from './entries.js';
import { decidedInput, pastCalls } from './past-calls.js';
import type { RunState } from './run-state.js';

/** What a conversation keeps of one run. It is rewritten in place as the run goes on. */
export interface StoredExchange {
  /** Absent in what release 0.1 stored. */
  readonly conversationId?: string;
  readonly title?: string;
  readonly view: Exchange;
  /** By call position: what its owner needs in order to be shown the result. */
  readonly permissions: Readonly<Record<number, string | undefined>>;
  /** What later runs send to the model. Empty if the exchange is no part of the history. */
  readonly messages: readonly TranscriptMessage[];
  /** Its writes that happened or may have, and its calls that may yet run. */
  readonly writes: readonly ToolWrite[];
  /** Those of the exchanges that it replaced, which an edit of this one must not make again either. */
  readonly replacedWrites?: readonly ToolWrite[];
  /** For the rules of later runs. */
  readonly calls: readonly PastCall[];
  /** It, or an exchange before it, has read untrusted content. So trimming forgets nothing. */
  readonly sawUntrusted: boolean;
}

export interface ToolWrite extends EarlierWrite {
  readonly toolName: string;
}

export function toStoredExchange(run: RunState, createdAt: number): StoredExchange {
  const view = describeExchange(run);
  const writes = view.steps
    .flatMap(({ calls }) => calls)
    .flatMap(({ position, toolName, state, wrote }): ToolWrite | [] => {
      if (!wrote && state !== 'waiting' && state !== 'paused' && state !== 'queued') return [];
      return {
        toolName,
        workflowRunId: run.id,
        idempotencyKey: run.idempotencyKey({ index: position }),
        requestedAt: isoTime(createdAt),
        status: state === 'done' ? 'done' : wrote ? 'unknown' : 'waiting',
      };
    });
  const permissions = run.calls.map(({ index, state }) => [
    index,
    state.is === 'answered' ? state.answer.permission : undefined,
  ]);
  return {
    conversationId: run.start.conversationId,
    title: run.conversation?.title,
    view,
    permissions: Object.fromEntries(permissions),
    messages: isRemembered(run) ? messagesSoFar(run) : [],
    writes,
    replacedWrites: run.conversation?.replacedWrites,
    calls: pastCalls(run),
    sawUntrusted: run.sawUntrustedBefore(),
  };
}

/** The model has to hear of writes and of what people were asked, or it would ask for them again. */
function isRemembered(run: RunState): boolean {
  return run.status === 'completed' || run.effects.length > 0 || run.hasWaited;
}

const STILL_OPEN: Partial<Record<ExchangeCall['state'], string>> = {
  waiting: 'This call has not run yet: it waits for a person. Do not make it again.',
  paused: 'This call has not run yet: it runs once its tool is available. Do not make it again.',
  queued: 'This call has not run yet, and still may. Do not make it again.',
  running: 'This call is under way. Do not make it again.',
  pending: 'This call has started, and its result will come later. Do not make it again.',
  unknown: 'It is not known yet whether this call took effect. Do not make it again.',
  done: 'The call succeeded. Its result is not available yet.',
};

/** A run's messages, with a truthful stand-in for each result that has yet to come. */
function messagesSoFar(run: RunState): readonly TranscriptMessage[] {
  const { batch, messages } = run;
  if (batch.length === 0) return messages;
  const results = batch.map((call): StoredResult => {
    if (call.state.is === 'answered') return call.state.answer;
    const content = STILL_OPEN[stateOf(call)];
    return {
      callId: call.id,
      content: content ?? 'The call failed.',
      isError: !content,
      isStandIn: true,
    };
  });
  return [...messages, { role: 'tool', results }];
}

/** A run as its requester may see it. */
export function describeExchange(run: RunState): Exchange {
  const { start, phase, messages } = run;
  const replies = messages.filter((message) => message.role === 'assistant');
  const steps = replies.map(({ text, withheld }, position) => ({
    text: withheld ? '' : text,
    calls: run.calls
      .filter(({ step }) => step === position + 1)
      .map((call) => describeCall(call, start.showsData)),
  }));
  return {
    messageId: start.messageId ?? `${run.id}-message`,
    replaces: start.replaces,
    workflowRunId: run.id,
    status: phase.status,
    delayed: run.setbacks > 0 || undefined,
    text: start.typed ?? start.message?.text ?? '',
    attachments: attachmentsOf(start.message),
    steps,
    failure: phase.failure && summarizeFailure(fromRun(reviveFailure(phase.failure), run)),
  };
}

export function describeCall(call: Call, showsData = false): ExchangeCall {
  const { index: position, id: toolCallId, state, approvals } = call;
  const [write, asked] = [writeOf(call), approvals.at(-1)?.request];
  const latest = ['confirmation', 'approval'].flatMap(
    (kind) => approvals.findLast(({ request }) => request.kind === kind) ?? [],
  );
  const pinned = (write?.intent ?? asked)?.pinned;
  return {
    position,
    toolCallId,
    toolName: (write?.intent ?? asked)?.tool.name ?? call.name,
    state: stateOf(call),
    wrote: write !== undefined && outcomeOf(call)?.ok !== false,
    changed: call.edit && true,
    approvals: latest.map(describeApproval),
    input: showsData ? (pinned ? shownInput(pinned) : decidedInput(call)) : undefined,
    result: showsData && state.is === 'answered' ? state.answer.content : undefined,
  };
}

function stateOf(call: Call): ExchangeCall['state'] {
  const { state } = call;
  switch (state.is) {
    case 'proposed':
    case 'cleared':
    case 'repeat':
      return 'queued';
    case 'waiting':
      return state.for ? 'paused' : 'waiting';
    case 'started':
      return 'running';
    case 'answered':
      if (state.outcome) return state.outcome.ok ? 'done' : 'failed';
      return state.write ? 'unknown' : 'not-run';
    default:
      return state.is;
  }
}

function describeApproval({ request, status }: ApprovalState): ExchangeApproval {
  const { id: approvalId, kind, summary, reasons, repeatOf, pinned } = request;
  const expiry = expiryOf(request);
  const header = { approvalId, kind, status, ...(expiry && { expiresAt: isoTime(expiry) }) };
  if (kind === 'approval') return header;
  const authority = forRequester(request.authority);
  return { ...header, summary, reasons, repeatOf, input: shownInput(pinned), authority };
}

function attachmentsOf(message: TranscriptMessage | undefined): Exchange['attachments'] {
  const attachments = (message?.role === 'user' && message.attachments) || [];
  return attachments.map(({ mediaType, filename }) => ({ mediaType, filename }));
}

/** An exchange as release 0.1 stored it, which is its messages alone. Only its answer is shown. */
export function fromFormat1Exchange(
  messages: readonly TranscriptMessage[],
  sequence: number,
  savedAt: number,
): StoredExchange {
  const [first, last] = [messages[0], messages.at(-1)];
  const answer = last?.role === 'assistant' && last.calls.length === 0 ? last : undefined;
  const view: Exchange = {
    messageId: `message-${sequence}`,
    status: answer ? 'completed' : 'failed',
    text: first?.role === 'user' ? first.text : '',
    attachments: attachmentsOf(first),
    steps: answer ? [{ text: answer.text, calls: [] }] : [],
  };
  // It does not say which of its calls wrote, so each of them may have.
  const calls = messages.flatMap((message) => (message.role === 'assistant' ? message.calls : []));
  const writes = calls.map(({ name }, position): ToolWrite => ({
    toolName: name,
    workflowRunId: '',
    idempotencyKey: `${view.messageId}-${position}`,
    requestedAt: isoTime(savedAt),
    status: 'unknown',
  }));
  return { view, permissions: {}, messages, writes, calls: [], sawUntrusted: true };
}

/** An exchange without the results whose permission its owner has lost. */
export function viewFor({ view, permissions }: StoredExchange, owner: Principal): Exchange {
  const filter = (call: ExchangeCall) => {
    const permission = permissions[call.position];
    const isLost = permission !== undefined && !owner.permissions.includes(permission);
    return isLost ? { ...call, result: undefined } : call;
  };
  return { ...view, steps: view.steps.map((step) => ({ ...step, calls: step.calls.map(filter) })) };
}
