import type { ModelReply } from '#core';
import { ThinkingFilter } from './filter.js';
import { hasThinkingTag } from './tags.js';

/** Whether a model's replies start inside their reasoning, because its prompt ends in the tag. */
export interface ThinkingHabit {
  startsThinking(): boolean;
  learn(startedThinking: boolean): void;
}

/** The text of one reply on its way to the caller, with reasoning kept out of it. */
export class ReplyText {
  private filter?: ThinkingFilter;
  /** Text that may be reasoning has to wait, since what was streamed cannot be taken back. */
  private waiting = false;

  constructor(
    private readonly onText: ((text: string) => void) | undefined,
    private readonly habit?: ThinkingHabit,
  ) {}

  /** @param reasonsApart Whether the server has shown that it parts reasoning from text itself. */
  push(piece: string, reasonsApart: boolean): void {
    if (!piece || !this.onText) return;
    if (!this.filter) this.waiting = this.habit?.startsThinking() ?? false;
    (this.filter ??= new ThinkingFilter()).push(piece);
    if (reasonsApart || this.filter.found) this.waiting = false;
    if (!this.waiting) this.pass(this.filter.take());
  }

  /** Passes on the rest of the text, and returns the reply without its reasoning. */
  finish(reply: ModelReply): ModelReply {
    const called = reply.calls.length > 0;
    const whole = hasThinkingTag(reply.text) ? new ThinkingFilter() : undefined;
    whole?.push(reply.text);
    whole?.end(called);
    const text = whole?.answer ?? reply.text;
    if (whole?.found || (reply.stop === 'end' && text)) {
      this.habit?.learn(whole?.found === 'unopened');
    }

    const usable = called || reply.stop === 'end' || reply.stop === 'paused';
    this.filter?.end(called);
    // A model can go from its reasoning straight to a call, with no closing tag.
    const doubtful = this.waiting && called && !this.filter?.found;
    if (usable && !doubtful) this.pass(this.filter ? this.filter.take() : text);
    return whole ? { ...reply, text } : reply;
  }

  private pass(text: string): void {
    if (text) this.onText?.(text);
  }
}
