import { lastValueFrom } from 'rxjs';
import { inScope } from '#core';

/** Sends a message as `toolgate/chat` does, where an edit keeps its id. Gives the last event's data. */
export async function sendAsChat(operation, principal, { conversationId, messageId, text, edits }) {
  const request = { conversationId, messageId, text, replaces: edits ? messageId : undefined };
  const stream = inScope({ principal: () => principal, chat: { request } }, () =>
    operation.stream(text, { conversationId }),
  );
  return (await lastValueFrom(stream)).data;
}
