import {
  ApprovalSuspendedException,
  RunPausedException,
  summarizeFailure,
  ToolOutcomeUnknownException,
  type CallResult,
} from '#core';

/** What `_meta['toolgate/call']` of each result says, for clients that are programs. */
export interface McpCallStatus {
  /** With `completed`, `isError` says whether the tool ran and succeeded. */
  readonly status:
    'completed' | 'awaiting-approval' | 'paused' | 'pending' | 'outcome-unknown' | 'failed';
  readonly workflowRunId?: string;
  readonly approvalId?: string;
  /** When the approval expires, as an ISO time. */
  readonly expiresAt?: string;
  /** A stable code for a failure. */
  readonly reason?: string;
  /** The call failed, but its write happened or may have. */
  readonly effectsMade?: boolean;
  /** An earlier request made the call, and this one got its outcome. */
  readonly repeated?: boolean;
  /** From this ISO time, an identical call counts as a new one. */
  readonly newCallFrom?: string;
}

/** The result of `tools/call`. */
export type Answer = {
  content: { type: 'text'; text: string }[];
  isError: boolean;
  _meta: { 'toolgate/call': McpCallStatus };
};

function answer(isError: boolean, status: McpCallStatus, text: string): Answer {
  const content: Answer['content'] = [{ type: 'text', text }];
  if (status.repeated || status.newCallFrom) {
    const again = status.newCallFrom
      ? ` To make a second one on purpose, call again after ${status.newCallFrom}.`
      : '';
    const text = `This is the outcome of the identical call that was made earlier, not of a second one.${again}`;
    content.push({ type: 'text', text });
  }
  return { content, isError, _meta: { 'toolgate/call': status } };
}

export function resultAnswer(
  { content, isError }: CallResult,
  status: Omit<McpCallStatus, 'status'>,
): Answer {
  return answer(isError, { status: 'completed', ...status }, content);
}

/** A call that waits is an error too, so that no client takes it for done. Only codes are told. */
export function failureAnswer(error: unknown, newCallFrom?: string): Answer {
  const {
    error: name,
    reason = name,
    workflowRunId,
    effectsMade,
    outlook,
  } = summarizeFailure(error);
  if (error instanceof ApprovalSuspendedException) {
    const { approvalId, expiresAt, kind } = error.approvals[0]!;
    const who = kind === 'approval' ? "a person's approval" : "the user's confirmation";
    return answer(
      true,
      { status: 'awaiting-approval', workflowRunId, approvalId, expiresAt },
      `This call needs ${who} (${approvalId}) and has not run yet. It runs once ` +
        'that is given. Call again later with exactly the same arguments to get its result; it will not run twice.',
    );
  }
  if (error instanceof RunPausedException) {
    return answer(
      true,
      { status: 'paused', workflowRunId },
      'This call has not run yet, since its tool is temporarily unavailable. It runs once the tool ' +
        'is back. Call again later with exactly the same arguments to get its result; it will not run twice.',
    );
  }
  if (error instanceof ToolOutcomeUnknownException) {
    return answer(
      true,
      { status: 'outcome-unknown', workflowRunId },
      'It is not known yet whether this call took effect. Do not work around it. Call again ' +
        'later with exactly the same arguments to get its outcome; it will not run twice.',
    );
  }
  if (outlook === 'continues') {
    return answer(
      true,
      { status: 'pending', workflowRunId },
      'This call is under way. Call again later with exactly the same arguments to get its result; it will not run twice.',
    );
  }
  const text = effectsMade
    ? `The call took effect, or may have, but its result cannot be given (${reason}).`
    : name === 'PolicyViolationException'
      ? `This call is not permitted, so it did not run (${reason}).`
      : `The call could not be completed (${reason}).`;
  return answer(true, { status: 'failed', workflowRunId, reason, effectsMade, newCallFrom }, text);
}
