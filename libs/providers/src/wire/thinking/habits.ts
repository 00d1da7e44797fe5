import type { ModelRequest } from '#core';
import { ReplyText } from './reply-text.js';

/** Models whose chat template can end in the opening tag, so that only the closing one is sent. */
const STARTS_THINKING =
  /\br1\b|qwq|thinking|-think\b|qwen-?3\.[5-9]|glm-?(4\.[7-9]|[5-9])|minimax-m|nemotron|exaone-deep|deepseek-v(3\.|[4-9])/i;

/** Bounds the memory where options differ with every request. */
const MAX_REMEMBERED = 1000;

/** Which of a provider's models start their replies inside their reasoning. */
export class ThinkingHabits {
  /** What the last reply showed. Until there is one, the model's id is the only clue. */
  readonly #seen = new Map<string, boolean>();

  /** A reader for the text of this request's reply. */
  textOf({ model, providerOptions, onText }: ModelRequest): ReplyText {
    // Options switch thinking on and off.
    const key = providerOptions ? model + JSON.stringify(providerOptions) : model;
    return new ReplyText(onText, {
      startsThinking: () => this.#seen.get(key) ?? STARTS_THINKING.test(model),
      learn: (startedThinking) => {
        if (this.#seen.size >= MAX_REMEMBERED) this.#seen.clear();
        this.#seen.set(key, startedThinking);
      },
    });
  }
}
