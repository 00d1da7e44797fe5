// Checked by the compiler only.
import type { UIMessage } from 'ai';
import type { OperationStream } from 'toolgate';
import {
  ToolgateChatModule,
  type ChatHistory,
  type ChatMessage,
  type ChatMetadata,
} from 'toolgate/chat';

declare const history: ChatHistory;
export const messages: UIMessage<ChatMetadata>[] = history.messages;

declare class Assistant {
  reply(message: ChatMessage): OperationStream;
  later(message: ChatMessage): Promise<OperationStream>;
  whole(message: ChatMessage): Promise<string>;
  plain(text: string): OperationStream;
}

ToolgateChatModule.forRoot({ service: Assistant, method: 'reply', guards: [] });
ToolgateChatModule.forRoot({ service: Assistant, method: 'later', guards: [] });
// @ts-expect-error It does not stream.
ToolgateChatModule.forRoot({ service: Assistant, method: 'whole', guards: [] });
// @ts-expect-error It does not take a ChatMessage.
ToolgateChatModule.forRoot({ service: Assistant, method: 'plain', guards: [] });
