// Everything that Toolgate itself says to a customer. None of it names a tool, a rule or a service.
import type { ExchangeApproval } from '#core';
import type { ChatCallMetadata, ChatMetadata } from './ui-types.js';

export const REFUSALS = {
  anonymous: 'Please sign in to use the chat.',
  noSuchAnswer: 'That message is no longer in this chat.',
  notYours: 'That is not something that you can confirm.',
  empty: 'Please write a message first.',
  tooLarge: 'That message is too large.',
  attachment: 'Only PNG, JPEG, GIF, WebP and PDF files can be attached.',
  linkedFile: 'Please attach the file itself, not a link to it.',
  fileNotKept: 'Please send this as a new message, with the file attached again.',
  sentBefore: 'This message was already sent with other content. Please send it as a new one.',
  busy: 'Your last message is still being answered. Please try again in a moment.',
  stopped: 'Stopped.',
  failed: 'Something went wrong on our side. Please try again.',
  lost: 'We cannot check on this right now. Please reload the chat before you ask again.',
} as const;

export const CALL_NOTICES: Record<ChatCallMetadata['status'], string> = {
  'needs-confirmation': 'Please confirm this.',
  waiting: 'Waiting for approval.',
  paused: 'On hold for now. It will go ahead by itself.',
  queued: 'Not started yet.',
  running: 'In progress.',
  pending: 'Started. The result will follow.',
  unknown: 'We are checking whether this went through.',
  done: 'Done.',
  failed: 'This did not work.',
  declined: 'This was not approved.',
  withdrawn: 'You did not confirm this, so it was not done.',
  expired: 'This was not decided in time, so it was not done.',
  'not-run': 'This was not done.',
};

export const DONE_WITH_CHANGES = 'Done, with changes.';

const MAX_QUOTED_VALUES = 3;
const MAX_QUOTED_LENGTH = 100;

/** A stranger may have chosen the value, so it cannot close its quotes, hide text or run on. */
function quote(value: string): string {
  const short = value.length > MAX_QUOTED_LENGTH ? `${value.slice(0, MAX_QUOTED_LENGTH)}…` : value;
  return `“${short.replace(/[\p{C}\p{Zl}\p{Zp}"“”„‟＂]/gu, '\uFFFD')}”`;
}

/** What the customer is asked, and why. */
export function questionOf({ repeatOf, authority = [] }: ExchangeApproval): string {
  const untraced = authority.filter(({ traced }) => !traced);
  if (untraced.length === 0) {
    return repeatOf
      ? 'You have asked for this before. Please confirm that you want it again.'
      : CALL_NOTICES['needs-confirmation'];
  }
  const values = [...new Set(untraced.map(({ value }) => value))];
  const named = values.slice(0, MAX_QUOTED_VALUES).map(quote).join(', ');
  const others = values.length > MAX_QUOTED_VALUES ? ' and others' : '';
  // Text that is marked untrusted, or that release 0.1 stored, can still be what the customer typed.
  const mayBeTheirs = untraced.some(({ origin }) =>
    ['untrusted-message', 'history'].includes(origin.from),
  );
  const source = mayBeTheirs ? 'may not have come from you' : 'did not come from your messages';
  const before = repeatOf ? 'You have asked for this before. ' : '';
  return `${before}${named}${others} ${source}. Please confirm only if this is what you want.`;
}

const WAITS: Record<ChatMetadata['waitsFor'][number], string> = {
  confirmation: 'Waiting for you to confirm.',
  approval: 'Waiting for approval. You can keep writing.',
  pause: 'This is on hold for now, and will go ahead by itself. You can keep writing.',
  outcome: 'Waiting to hear whether this went through. You can keep writing.',
};

const EFFECTS: Record<ChatMetadata['effects'], string> = {
  none: 'Nothing was changed.',
  uncertain: 'A change may have been made, so please do not ask for it again yet.',
  made: 'What is shown as done has been done.',
};

export function noticeOf({ status, waitsFor, effects }: Omit<ChatMetadata, 'notice'>): string {
  const sofar = effects === 'made' ? ` ${EFFECTS.made}` : '';
  switch (status) {
    case 'working':
    case 'done':
      return '';
    case 'retrying':
      return `The answer is taking longer than usual, and we are still trying.${sofar}`;
    case 'waiting':
      return waitsFor.map((each) => WAITS[each]).join(' ') + sofar;
    case 'stopped':
      return `Stopped. ${EFFECTS[effects]}`;
    default:
      return `Sorry, this could not be answered. ${EFFECTS[effects]}`;
  }
}
