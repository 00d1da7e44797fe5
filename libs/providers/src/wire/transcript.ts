import type {
  AssistantMessage,
  MessageAttachment,
  ModelMessage,
  ModelToolResult,
  UserMessage,
} from '#core';
import { CallIds } from '../dialects/call-ids.js';
import type { Dialect } from '../dialects/vendors.js';
import { toWireJson } from './json.js';

/** How one API writes each kind of message. A message becomes any number of list items. */
export interface TranscriptFormat {
  readonly legalId: RegExp;
  user(message: UserMessage): unknown[];
  /** `ids` are the wire ids of the message's calls. */
  assistant(message: AssistantMessage, ids: readonly string[], dialect: Dialect): unknown[];
  results(results: readonly ModelToolResult[]): unknown[];
}

const COMMA = Buffer.from(',');

/** Encodes transcripts as the inside of a JSON array, and each message only once. */
export function transcriptEncoder(format: TranscriptFormat, dialect: Dialect) {
  const cache = new WeakMap<ModelMessage, { ids: readonly string[]; bytes: Buffer }>();

  function items(message: ModelMessage, ids: readonly string[]): unknown[] {
    if (message.role === 'user') return format.user(message);
    if (message.role === 'assistant') return format.assistant(message, ids, dialect);
    return format.results(
      message.results.map((result, i) => ({ ...result, callId: ids[i] ?? result.callId })),
    );
  }

  return (messages: readonly ModelMessage[], first?: Buffer): Buffer[] => {
    const parts: Buffer[] = first ? [first] : [];
    const callIds = new CallIds(format.legalId, dialect);
    let ids: readonly string[] = [];
    for (const message of messages) {
      if (message.role !== 'tool') ids = message.role === 'user' ? [] : callIds.assign(message);
      let entry = cache.get(message);
      // Trimming the history can change which ids are repeats.
      if (!entry || ids.some((id, i) => id !== entry?.ids[i])) {
        entry = { ids, bytes: Buffer.from(toWireJson(items(message, ids)).slice(1, -1)) };
        cache.set(message, entry);
      }
      if (entry.bytes.length === 0) continue;
      if (parts.length > 0) parts.push(COMMA);
      parts.push(entry.bytes);
    }
    return parts;
  };
}

/** What stands for reasoning that another model did not give. DeepSeek and Kimi refuse `''`. */
export const NO_REASONING = ' ';

/** Claude's thinking is tied to all that came before it, through whichever API it is reached. */
export const hasStaleThinking = (message: AssistantMessage, dialect?: Dialect) =>
  message.prefixChanged === true && dialect?.author === 'anthropic';

export const isImage = (attachment: MessageAttachment) => attachment.mediaType.startsWith('image/');

/** The attachment's URL, or its content as a data URL. */
export function attachmentUrl(attachment: MessageAttachment): string {
  return 'url' in attachment
    ? attachment.url
    : `data:${attachment.mediaType};base64,${attachment.data}`;
}

/** OpenAI refuses file content that has no name. */
export const attachmentName = (attachment: MessageAttachment) =>
  attachment.filename ?? 'document.pdf';
