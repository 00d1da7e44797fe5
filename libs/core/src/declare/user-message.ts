import { LimitExceededException } from '../shared/errors/run-exceptions.js';
import { InvalidRequestException, UsageException } from '../shared/errors/usage-exception.js';
import type { MessageAttachment, UserMessage } from '../contracts/model-provider.js';
import type { Json } from '../shared/types.js';
import { readMessage } from './untrusted.js';
import { isThenable } from '../shared/time.js';
import type { Attachment } from './ask.js';

const MEDIA_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'application/pdf'];

/** A user message, with what is needed to tell the caller's own words in it. */
export interface CallerMessage extends UserMessage {
  /** `text` is an object's JSON. */
  readonly json?: true;
  /** Present if any of it is untrusted: the rest of it. */
  readonly trusted?: Json;
}

/** Checks what was passed to `ask`, and makes the user message of it. */
export function toUserMessage(
  input: unknown,
  given: readonly Attachment[] | undefined,
  maxBytes: number,
): CallerMessage {
  if (isThenable(input)) throw new UsageException('ask() was given a promise. Await it first.');
  const isObject = typeof input === 'object' && input !== null;
  const { whole, trusted } = isObject ? readMessage(input) : { whole: input, trusted: undefined };
  // `untrusted('text')` is still that text.
  const json = isObject && !(trusted === null && typeof whole === 'string');
  const text = json ? JSON.stringify(whole) : whole;
  if (typeof text !== 'string') {
    throw new InvalidRequestException(
      'message',
      `ask() takes text or an object, but got ${input === null ? 'null' : typeof input}.`,
    );
  }
  const attachments = given?.length ? given.map(toAttachment) : undefined;
  if (!attachments && !text.trim())
    throw new InvalidRequestException('message', 'ask() was given an empty message.');

  const attached = (attachments ?? []).reduce(
    (sum, each) => sum + ('data' in each ? each.data : each.url).length,
    0,
  );
  if (Buffer.byteLength(text) + attached > maxBytes)
    throw new LimitExceededException('maxInputBytes', maxBytes);
  const marks = { ...(json && { json }), ...(trusted !== undefined && { trusted }) };
  return { role: 'user', text: text.toWellFormed(), ...(attachments && { attachments }), ...marks };
}

function toAttachment(attachment: Attachment): MessageAttachment {
  const mediaType = String(attachment.mediaType)
    .split(';')[0]!
    .trim()
    .toLowerCase()
    .replace('image/jpg', 'image/jpeg');
  if (!MEDIA_TYPES.includes(mediaType)) {
    throw new InvalidRequestException(
      'attachment',
      `An attachment's mediaType must be one of ${MEDIA_TYPES.join(', ')}.`,
    );
  }
  const described = {
    mediaType,
    ...(attachment.filename && { filename: attachment.filename.toWellFormed() }),
  };
  if ('url' in attachment) {
    const url = String(attachment.url);
    if (!URL.canParse(url) || !/^https?:/i.test(url))
      throw new InvalidRequestException('attachment', "An attachment's url must be http or https.");
    return { ...described, url };
  }
  const { data } = attachment;
  const isBase64 = typeof data === 'string' && !/[^\w\s+/=-]/.test(data);
  if (!(isBase64 || ArrayBuffer.isView(data)) || data.length === 0) {
    throw new InvalidRequestException(
      'attachment',
      "An attachment's data must be bytes or base64 text, and not empty.",
    );
  }
  const bytes =
    typeof data === 'string'
      ? Buffer.from(data, 'base64')
      : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  return { ...described, data: bytes.toString('base64') };
}
