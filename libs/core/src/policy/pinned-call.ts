import type { Json } from '../shared/types.js';
import { sameJson } from '../shared/values/canonical.js';
import { snapshot } from '../shared/values/snapshot.js';

/** One exact call: what a person approved, or what a write was started with. */
export interface PinnedCall {
  /** The fingerprint of the tool's schema and security metadata. */
  readonly definition: string;
  /** As the tool gets it. */
  readonly input: Json;
  /** Before guards and pipes, if the tool has any. */
  readonly parsed?: Json;
  /** For people, if pipes ran: `input` without the hidden fields of what they loaded. */
  readonly shown?: Json;
}

export function samePinnedCall(a: PinnedCall, b: PinnedCall): boolean {
  return a.definition === b.definition && sameJson(a.input, b.input);
}

/** Whether a live value still is what was pinned. Hooks, rules and interceptors could change it. */
export function matchesPinned(value: unknown, pinned: Json): boolean {
  return sameJson(snapshot(value) ?? null, pinned);
}

/** What people may be shown of a call's input. */
export function shownInput({ shown, input }: PinnedCall): Json {
  return shown ?? input;
}
