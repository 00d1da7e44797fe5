import { STATUS_CODES } from 'node:http';
import {
  ApprovalException,
  ApprovalSuspendedException,
  PauseException,
  RunPausedException,
  RunPendingException,
  RunStateException,
  ToolOutcomeUnknownException,
  type ToolgateException,
} from '#core';

/** What a client reads. Most exceptions' own messages describe the set-up, and are for developers. */
export function messageOf(error: ToolgateException, status: number): string {
  if (error instanceof ApprovalSuspendedException) return whatItWaitsFor(error);
  if (error instanceof RunPendingException)
    return 'The request has started a change, whose result comes later. Do not send it again: fetch its result.';
  if (error instanceof RunPausedException)
    return 'The request is on hold for now, and will go on by itself. Do not send it again: fetch its result.';
  if (error instanceof ApprovalException || error instanceof PauseException) return error.message;
  if (!(error instanceof RunStateException))
    return aboutChanges(error) ?? STATUS_CODES[status] ?? 'The request was abandoned.';
  // A conflict is about the key's first request, and this one has done nothing.
  if (error.reason === 'idempotency-conflict') return error.message;
  if (error.outlook) return aboutChanges(error) ?? error.message;
  return error.effects.length > 0
    ? `${error.message} It made, or may have made, changes.`
    : error.message;
}

function whatItWaitsFor({ approvals, effects, outlook }: ApprovalSuspendedException): string {
  const confirmations = approvals.filter(({ kind }) => kind === 'confirmation');
  const waits = [
    ...(confirmations.length > 0 ? ['your confirmation'] : []),
    ...(confirmations.length < approvals.length ? ['approval'] : []),
  ];
  const repeats = approvals.some(({ repeatOf }) => repeatOf);
  const waiting = `The request ${repeats ? 'repeats an earlier one, and ' : ''}waits for ${waits.join(' and for ')}.`;
  if (effects.length > 0) return `${waiting} It has already made changes.`;
  return outlook
    ? `${waiting} It has changed nothing yet. If nobody answers in time, it goes on by itself and may make other changes.`
    : waiting;
}

/** Nothing if the run has made no write, and never will by itself. */
function aboutChanges(error: ToolgateException): string | undefined {
  const { outlook, effects, challenge } = error;
  if (outlook === 'continues')
    return 'The request is not finished, and goes on by itself. Do not send it again: fetch its result.';
  if (error instanceof ToolOutcomeUnknownException)
    return 'It is not known whether a change was made, and the request waits until that is settled. Do not send it again: fetch its result.';
  if (outlook === 'unknown') {
    return challenge
      ? 'It is not known whether the request has made changes, or will. Do not send it again: fetch its result.'
      : 'It is not known whether changes have been made, or will be. Try again unchanged, with the same idempotency key if there was one.';
  }
  return effects.length > 0
    ? 'The request failed after it made, or may have made, changes. Do not send it again.'
    : undefined;
}
