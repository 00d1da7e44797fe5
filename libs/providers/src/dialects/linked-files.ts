import { ProviderException, type MessageAttachment, type ModelMessage } from '#core';

/** An attachment that the service would have to fetch. */
export type LinkedFile = Extract<MessageAttachment, { url: string }>;

/**
 * Deals with links that a service cannot follow. They are never fetched here, where a user's link
 * could reach the application's own network. One in the latest message is an error. One that
 * another model was given earlier is only mentioned, or it would fail every later message.
 */
export function withoutUnreadableLinks(
  messages: readonly ModelMessage[],
  canRead: (file: LinkedFile) => boolean,
  hint: string,
): readonly ModelMessage[] {
  const isUnreadable = (file: MessageAttachment) => 'url' in file && !canRead(file);
  const latest = messages.findLast(({ role }) => role === 'user');
  return messages.map((message) => {
    if (message.role !== 'user' || !message.attachments?.some(isUnreadable)) return message;
    if (message === latest) throw new ProviderException('bad-request', { hint });
    const mentions = message.attachments
      .filter(isUnreadable)
      .map(({ mediaType }) => `[An attachment (${mediaType}) is no longer available.]`);
    const attachments = message.attachments.filter((file) => !isUnreadable(file));
    return { ...message, text: [...mentions, message.text].join('\n'), attachments };
  });
}
