import type { PinnedCall } from '../journal/entries.js';
import type { CallState } from '../journal/run-state.js';
import type { Parsed, ParseLimits } from '../schema/schema.js';
import type { Tool } from '../tools/tool.js';
import { canonical } from '../values/canonical.js';
import { restore } from '../values/restore.js';
import { snapshot } from '../values/snapshot.js';
import type { PreparedCall } from './verdict.js';

export function samePinnedCall(a: PinnedCall, b: PinnedCall): boolean {
  return a.definition === b.definition && canonical(a.input) === canonical(b.input);
}

/** Whether an input is still what was pinned. Hooks, rules and interceptors all get the live object. */
export function isUnchanged({ input, pinned }: Pick<PreparedCall, 'input' | 'pinned'>): boolean {
  return canonical(snapshot(input)) === canonical(pinned.input);
}

/** Parses a call's arguments, with the generated values of an earlier pin if there is one. */
export async function parseAsPinned(
  tool: Tool,
  call: CallState,
  limits: ParseLimits,
  pinned = call.intent?.pinned ?? call.approval?.request.pinned,
): Promise<Parsed> {
  const parsed = await tool.schema.parse(call.arguments, limits);
  if (!parsed.ok || pinned?.definition !== tool.definition()) return parsed;
  // The schema has accepted the text, so it is blank or JSON.
  let given: unknown = JSON.parse(call.arguments.trim() || '{}');
  if (typeof given === 'string') given = JSON.parse(given.trim() || '{}');
  return { ok: true, value: restore(parsed.value, pinned.parsed ?? pinned.input, given ?? {}) };
}

/** Whether a resume could arrive at this input again. If not, no approval would ever cover it. */
export async function isRepeatable(
  { tool, call, pinned }: PreparedCall,
  limits: ParseLimits,
): Promise<boolean> {
  const again = await parseAsPinned(tool, call, limits, pinned);
  return again.ok && canonical(snapshot(again.value)) === canonical(pinned.parsed ?? pinned.input);
}
