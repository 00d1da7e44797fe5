// Reads what the AI SDK's client posts. That is its whole history, of which only the new message
// and the answers to confirmations count.
import type { Attachment } from '#core';
import { Refusal } from '../refusal.js';
import type { HeldAnswer } from './chunk-writer.js';
import { REPLACED } from './ui-messages.js';
import { REFUSALS } from './words.js';

/** Fastify routes no longer parameter by default, so such a chat could not be read or rejoined. */
const MAX_ID_LENGTH = 100;
const MAX_MESSAGE_ID_LENGTH = 256;
/** Far more than one reply of a model asks to have confirmed. */
const MAX_DECISIONS = 256;

export interface Decision {
  readonly approvalId: string;
  readonly approved: boolean;
}

export interface Answers {
  readonly workflowRunId: string;
  readonly decisions: readonly Decision[];
}

/** The customer has written, or edited, a message, or wants it answered again. */
export interface NewMessage {
  readonly kind: 'message';
  readonly conversationId: string;
  readonly messageId: string;
  readonly text: string;
  readonly attachments: readonly Attachment[];
  /** It takes the place of the message that has its id. */
  readonly isReplacement: boolean;
  /** Answers that the client gave before this message, and has not sent. */
  readonly unsent?: Answers;
}

/** The client asks for more of an answer that it has. */
export interface Continuation extends Answers {
  readonly kind: 'continuation';
  readonly conversationId: string;
  readonly held: HeldAnswer;
}

type Fields = Readonly<Record<string, unknown>>;

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

function partsOf({ parts }: Fields): Fields[] {
  return Array.isArray(parts) ? parts.map(fieldsOf) : [];
}

function malformed(problem: string): Refusal {
  return new Refusal(400, `The request is not valid: ${problem}.`);
}

function readId(value: unknown, name: string, maxLength = MAX_MESSAGE_ID_LENGTH): string {
  if (typeof value === 'string' && value && value.length <= maxLength && value.isWellFormed())
    return value;
  throw malformed(`${name} must be text of 1 to ${maxLength} characters`);
}

/** The `workflowRunId` of a query or a body, if it has one. */
export function readRunId(source: unknown): string | undefined {
  const { workflowRunId } = fieldsOf(source);
  return workflowRunId == null ? undefined : readId(workflowRunId, 'workflowRunId');
}

export function readPost(body: unknown): NewMessage | Continuation {
  const { id, messages, messageId, trigger = 'submit-message' } = fieldsOf(body);
  if (!Array.isArray(messages) || messages.length === 0)
    throw malformed('it must be JSON with a list of messages');
  const conversationId = readId(id, 'id', MAX_ID_LENGTH);
  if (trigger !== 'submit-message' && trigger !== 'regenerate-message')
    throw malformed('trigger must be submit-message or regenerate-message');

  // The client names the message that it edits, or the answer that it continues.
  const isNamed = trigger === 'submit-message' && messageId != null;
  const message = fieldsOf(
    isNamed ? messages.findLast((each) => fieldsOf(each).id === messageId) : messages.at(-1),
  );
  if (message.role === 'assistant' && trigger === 'submit-message')
    return { kind: 'continuation', conversationId, ...answersIn(message), held: heldOf(message) };
  if (message.role !== 'user') throw malformed("it has no message of the user's to answer");

  const isReplacement = isNamed || trigger === 'regenerate-message';
  const before = fieldsOf(messages.at(-2));
  const hasUnsent = !isReplacement && before.role === 'assistant' && partsOf(before).some(isAnswer);
  return {
    kind: 'message',
    conversationId,
    messageId: readId(message.id, "a message's id").split(REPLACED)[0]!,
    ...contentOf(partsOf(message)),
    isReplacement,
    unsent: hasUnsent ? answersIn(before) : undefined,
  };
}

function contentOf(parts: readonly Fields[]): Pick<NewMessage, 'text' | 'attachments'> {
  // The history has only the name of a file, and an answer without the file would be a wrong one.
  if (parts.some(({ type }) => type === 'data-attachment'))
    throw new Refusal(400, REFUSALS.fileNotKept);
  const text = textsOf(parts).join('\n\n');
  const attachments = parts.filter(({ type }) => type === 'file').map(attachmentOf);
  if (!text.trim() && attachments.length === 0) throw new Refusal(400, REFUSALS.empty);
  return { text, attachments };
}

function textsOf(parts: readonly Fields[]): string[] {
  return parts.flatMap(({ type, text }) => {
    if (type !== 'text') return [];
    if (typeof text !== 'string') throw malformed('a text part must have text');
    return text;
  });
}

/** Only inline data is taken. A link would have the model's server fetch what a customer chooses. */
function attachmentOf({ mediaType, url, filename }: Fields): Attachment {
  if (typeof mediaType !== 'string' || typeof url !== 'string')
    throw malformed('a file part must have a mediaType and a url');
  const header = /^data:[^,]{0,200};base64,/i.exec(url)?.[0];
  if (!header) throw new Refusal(400, REFUSALS.linkedFile);
  const name = typeof filename === 'string' ? filename.slice(0, 255) : undefined;
  return { mediaType, data: url.slice(header.length), filename: name };
}

function isAnswer({ state }: Fields): boolean {
  return state === 'approval-responded';
}

function answersIn(message: Fields): Answers {
  const answered = partsOf(message).filter(isAnswer);
  if (answered.length > MAX_DECISIONS)
    throw malformed(`it has more than ${MAX_DECISIONS} approval responses`);
  const decisions = answered.map((part) => {
    const { id, approved } = fieldsOf(part.approval);
    if (typeof approved !== 'boolean') throw malformed('approved must be true or false');
    return { approvalId: readId(id, "an approval's id"), approved };
  });
  return { workflowRunId: readId(message.id, "a message's id"), decisions };
}

/** This only says where the stream goes on from, so a client that lies misleads nobody else. */
function heldOf(message: Fields): HeldAnswer {
  const parts = partsOf(message);
  const isStart = ({ type }: Fields) => type === 'step-start';
  const last = parts.slice(parts.findLastIndex(isStart) + 1);
  return {
    steps: parts.filter(isStart).length,
    text: textsOf(last).join(''),
    toolCallIds: last.flatMap(({ toolCallId }) =>
      typeof toolCallId === 'string' ? toolCallId : [],
    ),
  };
}
