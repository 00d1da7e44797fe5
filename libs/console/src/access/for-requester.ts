import { forRequester, type Approval } from '#core';
import type { WaitingCall } from '../api-types.js';

/** A call as its requester may see it. What is written for approvers, or by them, is left out. */
export function asWaitingCall(approval: Approval): WaitingCall {
  const { approvalId, kind, toolName, toolCallId, repeatOf, expiresAt } = approval;
  const { summary, input, reasons } = approval;
  const call = { approvalId, kind, toolName, toolCallId, repeatOf, expiresAt };
  // Nothing is quoted, since this also goes to whoever bears the run's challenge token.
  const authority = forRequester(approval.authority);
  return kind === 'confirmation' ? { ...call, summary, input, reasons, authority } : call;
}
