import type { Attachment } from '#core';

/**
 * A customer's new message. It doubles as the options of `ask.stream`.
 *
 * @example
 * reply(message: ChatMessage): OperationStream {
 *   return ask.stream(message.text, message);
 * }
 */
export class ChatMessage {
  readonly #text: string;
  /** The client's id for the chat. */
  readonly conversationId: string;
  /** The same each time the client sends this message, and new for an edit or a regeneration. */
  readonly idempotencyKey: string;
  readonly attachments: readonly Attachment[];

  constructor(fields: {
    text: string;
    conversationId: string;
    idempotencyKey: string;
    attachments?: readonly Attachment[];
  }) {
    this.#text = fields.text;
    this.conversationId = fields.conversationId;
    this.idempotencyKey = fields.idempotencyKey;
    this.attachments = fields.attachments ?? [];
  }

  /** What the customer typed. Spreading leaves it out, so `{ ...message, attributes }` are options too. */
  get text(): string {
    return this.#text;
  }

  /** Has the text, so that another text under the same key is not taken for a retry. */
  toJSON(): object {
    const { text, conversationId, idempotencyKey, attachments } = this;
    return { text, conversationId, idempotencyKey, attachments };
  }
}
