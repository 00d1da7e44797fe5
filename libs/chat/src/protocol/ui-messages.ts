// Turns exchanges into what a customer is shown. The history and the stream both come from here.
import type { Conversation, Exchange, ExchangeApproval, ExchangeCall } from '#core';
import type {
  ChatCallMetadata,
  ChatHistory,
  ChatMetadata,
  ChatUIMessage,
  ShownAnswer,
  ToolPart,
} from './ui-types.js';
import { CALL_NOTICES, DONE_WITH_CHANGES, noticeOf, questionOf } from './words.js';

/** Sets off what makes the id of a replaced message unique. */
export const REPLACED = '~replaced~';

type CallStatus = ChatCallMetadata['status'];

/** Whether the run goes on without anyone's doing anything. */
export function isUnderWay({ status }: Pick<Exchange, 'status'>): boolean {
  return status === 'running' || status === 'ready';
}

export function historyOf({ conversationId, exchanges, nextCursor }: Conversation): ChatHistory {
  // An edited message that led to a write stays beside its replacement, which has the same id.
  const latest = new Map(exchanges.map((exchange) => [exchange.messageId, exchange]));
  const messages = exchanges.flatMap((exchange, index): ChatUIMessage[] => {
    const { messageId, workflowRunId, text, attachments } = exchange;
    const id = latest.get(messageId) === exchange ? messageId : messageId + REPLACED + index;
    const { metadata, steps } = answerOf(exchange);
    return [
      {
        id,
        role: 'user',
        parts: [
          ...attachments.map((data) => ({ type: 'data-attachment', data }) as const),
          ...(text ? [{ type: 'text', text } as const] : []),
        ],
      },
      {
        id: workflowRunId ?? `${messageId}-answer`,
        role: 'assistant',
        metadata,
        parts: steps.flatMap((step) => [
          { type: 'step-start' } as const,
          ...(step.text ? [{ type: 'text', text: step.text, state: 'done' } as const] : []),
          ...step.tools,
        ]),
      },
    ];
  });
  return { conversationId, messages, nextCursor };
}

/** The process that asks the model knows better than the store whether it is retrying. */
export function answerOf(exchange: Exchange, isRetrying = exchange.delayed === true): ShownAnswer {
  const steps = exchange.steps.map(({ text, calls }) => ({
    text,
    tools: toolsOf(exchange, calls),
  }));
  return { metadata: metadataOf(exchange, isRetrying), steps };
}

function metadataOf(exchange: Exchange, isRetrying: boolean): ChatMetadata {
  const calls = exchange.steps.flatMap((step) => step.calls);
  const writes = calls.filter(({ wrote }) => wrote);
  const status = statusOf(exchange, isRetrying);
  const facts = {
    workflowRunId: exchange.workflowRunId,
    status,
    waitsFor:
      status === 'waiting' ? waitsOf(calls.map((each) => callStatusOf(exchange, each))) : [],
    effects: writes.some(({ state }) => state !== 'done')
      ? 'uncertain'
      : writes.length > 0
        ? 'made'
        : 'none',
  } as const;
  return { ...facts, notice: noticeOf(facts) };
}

function statusOf({ status }: Exchange, isRetrying: boolean): ChatMetadata['status'] {
  switch (status) {
    case 'running':
    case 'ready':
      return isRetrying ? 'retrying' : 'working';
    case 'completed':
      return 'done';
    case 'cancelled':
      return 'stopped';
    case 'interrupted':
    case 'failed':
      return 'failed';
    default:
      return 'waiting';
  }
}

function waitsOf(calls: readonly CallStatus[]): ChatMetadata['waitsFor'] {
  const waits = [
    ...(calls.includes('needs-confirmation') ? (['confirmation'] as const) : []),
    ...(calls.includes('waiting') ? (['approval'] as const) : []),
    ...(calls.includes('paused') ? (['pause'] as const) : []),
  ];
  return waits.length > 0 ? waits : ['outcome'];
}

function callStatusOf({ status: run }: Exchange, { state, approvals }: ExchangeCall): CallStatus {
  const has = (status: ExchangeApproval['status']) =>
    approvals.some((each) => each.status === status);
  // A write that was under way when its run stopped is in doubt until it reports back.
  if (state === 'running') return run === 'running' ? state : 'unknown';
  if (state !== 'queued' && state !== 'waiting' && state !== 'not-run') return state;
  if (has('rejected')) return 'declined';
  if (has('withdrawn')) return 'withdrawn';
  if (has('expired')) return 'expired';
  if (run === 'cancelled' || run === 'failed') return 'not-run';
  const isAsked = state === 'waiting' && confirmationOf(approvals)?.status === 'pending';
  return isAsked ? 'needs-confirmation' : state;
}

function confirmationOf(approvals: readonly ExchangeApproval[]): ExchangeApproval | undefined {
  return approvals.find(({ kind }) => kind === 'confirmation');
}

function toolsOf(exchange: Exchange, calls: readonly ExchangeCall[]): ToolPart[] {
  const judged = calls.map((call) => ({ call, status: callStatusOf(exchange, call) }));
  const isAsking = judged.some(({ status }) => status === 'needs-confirmation');
  return judged.flatMap(({ call, status }) => {
    // What the model only proposed, or was refused, is between it and the policy.
    if ((status === 'queued' || status === 'not-run') && call.approvals.length === 0) return [];
    const part = toolPartOf(`${exchange.workflowRunId}-${call.position}`, call, status, isAsking);
    // The client sends its answers only once no other call of the step is open.
    return isAsking && part.state === 'input-available' ? [] : part;
  });
}

function toolPartOf(
  toolCallId: string,
  call: ExchangeCall,
  status: CallStatus,
  isAsking: boolean,
): ToolPart {
  const confirmation = confirmationOf(call.approvals);
  // Once an approver has changed a call, what the customer confirmed no longer describes it.
  const confirmed = call.changed && status !== 'needs-confirmation' ? undefined : confirmation;
  const toolMetadata = callMetadataOf(call, status, confirmed);
  const part = {
    type: `tool-${call.toolName}`,
    toolCallId,
    providerExecuted: true,
    toolMetadata,
    input: call.input ?? confirmed?.input ?? {},
  } as const;

  if (confirmation) {
    const approval = { id: confirmation.approvalId, requestReason: questionOf(confirmation) };
    if (status === 'needs-confirmation') return { ...part, state: 'approval-requested', approval };
    if (confirmation.status === 'withdrawn')
      return { ...part, state: 'output-denied', approval: { ...approval, approved: false } };
    if (isAsking && (status === 'queued' || status === 'waiting'))
      return { ...part, state: 'approval-responded', approval: { ...approval, approved: true } };
  }
  switch (status) {
    case 'done':
      return { ...part, state: 'output-available', output: call.result ?? null };
    case 'failed':
    case 'declined':
    case 'withdrawn':
    case 'expired':
    case 'not-run':
      return { ...part, state: 'output-error', errorText: toolMetadata.notice };
    default:
      return { ...part, state: 'input-available' };
  }
}

function callMetadataOf(
  { wrote, changed, approvals }: ExchangeCall,
  status: CallStatus,
  confirmation: ExchangeApproval | undefined,
): ChatCallMetadata {
  const asked = status === 'needs-confirmation' ? confirmation : undefined;
  const repeatOf = asked?.repeatOf;
  const notice = changed && status === 'done' ? DONE_WITH_CHANGES : CALL_NOTICES[status];
  return {
    status,
    notice: asked ? questionOf(asked) : notice,
    wrote,
    summary: confirmation?.summary,
    changed,
    expiresAt: approvals.find((each) => each.status === 'pending')?.expiresAt,
    reasons: asked?.reasons && [...asked.reasons],
    authority: asked?.authority?.map(({ path, value, traced, origin: { from } }) => {
      return { path, value, traced, from };
    }),
    repeatOf: repeatOf && { requestedAt: repeatOf.requestedAt, status: repeatOf.status },
  };
}
