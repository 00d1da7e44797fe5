import type { Principal } from '../../contracts/principal.js';
import { parseLimitsOf, type Settings } from '../../contracts/settings.js';
import type { Tool } from '../../declare/tool.js';
import { matchesPinned, type PinnedCall } from '../../policy/pinned-call.js';
import { parseAsPinned } from '../../runner/calls/prepare-call.js';
import { asTool } from '../../runner/calls/tool-context.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { isObject } from '../../shared/values/snapshot.js';
import type { Call } from '../../state/call-state.js';

/** A call's input, for the candidate's rules and limits. */
export interface StoredInput {
  readonly value: unknown;
  /** Something has been read of it that may not be what the tool got. */
  isDoubtful: boolean;
}

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d/;

/**
 * Parses a call's arguments again, with the values that were generated at the time. Pipes are not
 * run, so what they made of it is given as it was stored. Gives nothing if that cannot be had, and
 * `'invalid'` if the tool's type no longer takes the arguments.
 */
export async function rebuildInput(
  { settings, principal }: { settings: Settings; principal: Principal | undefined },
  call: Call,
  tool: Tool,
  pinned: PinnedCall | undefined,
): Promise<StoredInput | 'invalid' | undefined> {
  if (call.oversized) return 'invalid';
  if (!pinned && tool.hasChecks) return undefined;
  const definition = tool.definition();
  const parsing = asTool(principal, tool, () =>
    parseAsPinned(
      tool,
      call.arguments,
      parseLimitsOf(settings),
      pinned && { ...pinned, definition },
    ),
  );
  const parsed = await Promise.resolve(within(tool.timeoutMs, parsing)).catch(() => undefined);
  if (parsed && parsed !== TIMED_OUT) {
    const isSameType = pinned?.definition === definition;
    if (!parsed.ok && !isSameType) return 'invalid';
    // Under a new type, the input is whatever that type makes of the arguments.
    const isOwn = !pinned || (!isSameType && !tool.hasChecks);
    if (parsed.ok && (isOwn || matchesPinned(parsed.value, pinned.input)))
      return { value: parsed.value, isDoubtful: false };
  }
  return pinned && watched(structuredClone(pinned.input));
}

/** JSON has lost an input's classes, getters and dates, so this notes when one may have been wanted. */
function watched(json: unknown): StoredInput {
  const input = { value: json, isDoubtful: false };
  const watch = (value: unknown): unknown => {
    if (typeof value === 'string' && ISO_TIME.test(value)) input.isDoubtful = true;
    return isObject(value) ? new Proxy(value, traps) : value;
  };
  const traps: ProxyHandler<object> = {
    get(target, key) {
      if (typeof key === 'string' && key !== 'toJSON' && !(key in target)) input.isDoubtful = true;
      return watch(Reflect.get(target, key));
    },
    getPrototypeOf(target) {
      input.isDoubtful = true;
      return Reflect.getPrototypeOf(target);
    },
  };
  input.value = watch(json);
  return input;
}
