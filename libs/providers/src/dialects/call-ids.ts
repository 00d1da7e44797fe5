import type { AssistantMessage } from '#core';
import type { Dialect } from './vendors.js';

/**
 * Gives a transcript's calls ids that are legal and unique. An id depends only on the calls before
 * it, so a longer transcript keeps the ids of a shorter one.
 */
export class CallIds {
  private readonly used = new Set<string>();

  /** @param legal The ids that the API takes from any vendor. */
  constructor(
    private readonly legal: RegExp,
    private readonly dialect: Dialect,
  ) {}

  assign({ calls, native }: AssistantMessage): string[] {
    // A turn with `native` is this model's own, and its reasoning may refer to its ids.
    const isLegal = (id: string) =>
      this.legal.test(id) && (native !== undefined || this.dialect.callId.test(id));
    return calls.map(({ id }) => {
      // Nine letters and digits suit every vendor, and Mistral takes nothing else.
      for (let n = this.used.size; this.used.has(id) || !isLegal(id); n++) {
        id = `tg${String(n).padStart(7, '0')}`;
      }
      this.used.add(id);
      return id;
    });
  }
}
