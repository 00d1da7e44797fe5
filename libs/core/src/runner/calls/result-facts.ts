import { givenFor } from '../../state/approval-state.js';
import type { Call, StateOf } from '../../state/call-state.js';
import type { GateFacts } from '../ask-guard.js';

/** What the result's gate is told of a call that has ended. */
export function resultFactsOf(call: Call<StateOf<'done' | 'failed'>>, input: unknown): GateFacts {
  const { ok, json, content } = call.state.outcome;
  const given = givenFor(call.approvals);
  return {
    input,
    result: json ? JSON.parse(content) : content,
    isError: !ok,
    approved: given.approval !== undefined,
    ...(given.confirmation && { confirmed: true }),
  };
}
