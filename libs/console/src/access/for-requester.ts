import type { Approval } from '#core';
import type { WaitingCall } from '../api-types.js';

/** A call as its requester may see it. What is written for approvers, or by them, is left out. */
export function forRequester(approval: Approval): WaitingCall {
  const { approvalId, kind, toolName, toolCallId, repeatOf, expiresAt } = approval;
  const { summary, input, reasons } = approval;
  const call = { approvalId, kind, toolName, toolCallId, repeatOf, expiresAt };
  return kind === 'confirmation' ? { ...call, summary, input, reasons } : call;
}
