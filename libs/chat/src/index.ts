export { ChatMessage } from './chat-message.js';
export { ToolgateChatModule } from './chat.module.js';
export type { ToolgateChatOptions } from './options.js';
export type {
  ChatCallMetadata,
  ChatHistory,
  ChatMetadata,
  ChatUIMessage,
} from './protocol/ui-types.js';
