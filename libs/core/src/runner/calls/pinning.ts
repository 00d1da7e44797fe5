import { setTimeout as sleep } from 'node:timers/promises';
import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { PinnedCall } from '../../state/entries.js';
import { aboutCall, factsOf } from '../../journal/transitions.js';
import type { ActiveRun } from '../active-run.js';
import type { Parsed, ParseLimits } from '../../schema/schema.js';
import type { Tool } from '../../declare/tool.js';
import type { Json } from '../../shared/types.js';
import { canonical } from '../../shared/values/canonical.js';
import { restore } from '../../shared/values/restore.js';
import { visibleFields } from '../../shared/values/serialization-rules.js';
import { snapshot } from '../../shared/values/snapshot.js';
import type { PreparedCall } from './verdict.js';

const matches = (value: unknown, pinned: Json) => canonical(snapshot(value)) === canonical(pinned);

export function samePinnedCall(a: PinnedCall, b: PinnedCall): boolean {
  return a.definition === b.definition && canonical(a.input) === canonical(b.input);
}

/** Whether an input is still what was pinned. Hooks, rules and interceptors all get the live object. */
export function isUnchanged({ input, pinned }: Pick<PreparedCall, 'input' | 'pinned'>): boolean {
  return matches(input, pinned.input);
}

/** Parses a call's arguments, with the generated values of an earlier pin if there is one. */
export async function parseAsPinned(
  tool: Tool,
  text: string,
  limits: ParseLimits,
  pinned: PinnedCall | undefined,
): Promise<Parsed> {
  const parsed = await tool.schema.parse(text, limits);
  if (!parsed.ok || pinned?.definition !== tool.definition()) return parsed;
  const earlier = pinned.parsed ?? pinned.input;
  if (matches(parsed.value, earlier)) return parsed;

  // The clock has to move, or a timestamp would not show as generated.
  await sleep(2);
  const again = await tool.schema.parse(text, limits);
  return again.ok ? { ok: true, value: restore(parsed.value, again.value, earlier) } : again;
}

/**
 * Prepares to show an input once its pipes have run: all that the model sent, but not the hidden
 * fields of what a pipe loaded.
 */
export function displayFor(parsed: unknown): (input: unknown) => Json {
  const fromModel = new Set<object>();
  snapshot(parsed, { screen: (value) => (fromModel.add(value), value) });
  const readFields = (value: object) => (fromModel.has(value) ? undefined : visibleFields(value));
  return (input) => snapshot(input, { readFields }) ?? null;
}

/** The part of an evidence record that is about one exact call. */
export function aboutPinned(
  run: ActiveRun,
  { call, tool, pinned }: PreparedCall,
): Partial<EvidenceFact> {
  return aboutCall(factsOf(tool), call.index, () => ({
    inputDigest: run.digest(canonical(pinned.input)),
  }));
}
