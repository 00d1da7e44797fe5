import { valuesAt, type Located } from '../schema/paths.js';
import { InvalidRequestException } from '../shared/errors/usage-exception.js';
import type { Json } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import { isPlain, snapshot } from '../shared/values/snapshot.js';

/** Values by their exact place in a call's arguments, such as `cents` or `lines[0].count`. */
export type FieldValues = Readonly<Record<string, Json>>;

/** What an approver may change in these arguments, as it is now. A field that is left out is null. */
export function editableValues(args: unknown, paths: readonly string[]): FieldValues {
  const located = paths.flatMap((path) => valuesAt(args, path));
  return Object.fromEntries(located.map(({ at, value }) => [at, snapshot(value) ?? null]));
}

/**
 * Makes an approver's changes to a copy of the arguments. `changes` has places as its keys, or is
 * nested like the input. Throws if it would change anything that is not editable.
 */
export function applyChanges(
  args: unknown,
  paths: readonly string[],
  changes: unknown,
): { args: Json; changed: FieldValues } {
  const copy = snapshot(args) ?? {};
  const editable = new Map(
    paths.flatMap((path) => valuesAt(copy, path)).map((each) => [each.at, each]),
  );
  const changed: Record<string, Json> = {};

  function visit(at: string, value: Json, current: unknown): void {
    const place = editable.get(at);
    if (canonical(value) === canonical(place ? place.value : current)) return;
    if (place) return set(copy, place, (changed[at] = value));
    const isInside = [...editable.keys()].some(
      (key) => /^[.[]/.test(key.slice(at.length)) && key.startsWith(at),
    );
    const isResized =
      Array.isArray(value) && value.length !== (current as unknown[] | undefined)?.length;
    if (!isInside || typeof value !== 'object' || value === null || isResized) {
      const allowed = [...editable.keys()].join(', ') || 'nothing';
      throw refusal(
        `${JSON.stringify(at.slice(0, 80))} cannot be changed. In this call, ${allowed} can.`,
      );
    }
    for (const [key, field] of Object.entries(value))
      visit(Array.isArray(value) ? `${at}[${key}]` : `${at}.${key}`, field, fieldOf(current, key));
  }

  if (typeof changes !== 'object' || changes === null || !isPlain(changes))
    throw refusal('`changes` must be an object, such as { cents: 300 }.');
  for (const [key, value] of Object.entries(snapshot(changes) as Record<string, Json>))
    visit(key, value, fieldOf(copy, key));
  return { args: copy, changed };
}

function fieldOf(value: unknown, key: string): unknown {
  const isThere = typeof value === 'object' && value !== null && Object.hasOwn(value, key);
  return isThere ? Reflect.get(value, key) : undefined;
}

function set(root: unknown, { keys }: Located, value: Json): void {
  const parent = keys.slice(0, -1).reduce((node, key) => fieldOf(node, String(key)), root);
  Object.defineProperty(parent, String(keys.at(-1)), {
    value,
    enumerable: true,
    configurable: true,
  });
}

export function refusal(message: string): InvalidRequestException {
  return new InvalidRequestException('changes', message);
}
