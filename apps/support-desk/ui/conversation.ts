import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessage } from 'ai';
import type { ChatMetadata } from 'toolgate/chat';
import { readHistory } from './api.js';

export type Message = UIMessage<ChatMetadata>;
export type Conversation = Chat<Message>;

/** The server keeps the history, so it needs only the end, and any message that is being confirmed. */
const transport = new DefaultChatTransport<Message>({
  prepareSendMessagesRequest: ({ id, trigger, messageId, messages }) => {
    const needed = messages.filter(
      (each, at) => at >= messages.length - 2 || each.id === messageId,
    );
    return { body: { id, trigger, messageId, messages: needed } };
  },
});

export async function openConversation(id: string): Promise<Conversation> {
  const { messages } = await readHistory(id);
  return new Chat<Message>({ id, messages, transport });
}

export const isUnderWay = ({ metadata }: Message) =>
  metadata?.status === 'working' || metadata?.status === 'retrying';

const mayChange = (message: Message) =>
  isUnderWay(message) ||
  message.metadata?.status === 'waiting' ||
  message.metadata?.effects === 'uncertain';

/** Shows what has happened while no stream was open: a manager's decision, or a lost connection. */
export async function catchUp(chat: Conversation): Promise<void> {
  const isIdle = () => chat.status === 'ready' || chat.status === 'error';
  const shown = chat.messages;
  if (!isIdle() || !(chat.error || shown.some(mayChange))) return;
  const { messages } = await readHistory(chat.id);
  if (!isIdle() || chat.messages !== shown) return;

  const last = shown.at(-1);
  const isUnsent = last?.role === 'user' && !messages.some(({ id }) => id === last.id);
  chat.messages = isUnsent ? [...messages, last] : messages;
  if (!isUnsent) chat.clearError();
  if (messages.some(isUnderWay)) await chat.resumeStream();
}
