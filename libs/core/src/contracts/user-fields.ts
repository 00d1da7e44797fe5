import { types } from 'node:util';
import { UsageException } from '../shared/errors/usage-exception.js';
import { isThenable } from '../shared/time.js';
import { isPlain, snapshot } from '../shared/values/snapshot.js';

// Guards and rules read a copy of the user, so that a resume sees what the first call saw. A field
// that the copy silently lacked, such as `isBlocked`, would make them fail open.

type Fields = Record<string, unknown>;

/** Lists the getters whose values could not be copied. */
const UNAVAILABLE = '$unavailable';
const isInternal = (key: string) => /^[$_]/.test(key);
const tagDates = (value: object) => (types.isDate(value) ? { $date: value.getTime() } : value);
const toJson = (value: unknown) => snapshot(value, { screen: tagDates });

/** A user object as JSON: its fields and getters, also those that its `toJSON` hides. */
export function fieldsOfUser(user: object): Fields {
  const fields = toJson(user) as Fields;
  if (isPlain(user)) return fields;

  for (const [key, value] of Object.entries(user)) {
    if (!isInternal(key) && !(key in fields)) fields[key] = toJson(value);
  }
  const unavailable: string[] = [];
  for (const key of gettersOf(user)) {
    if (isInternal(key) || key in fields) continue;
    const read = readGetter(user, key);
    if (read) fields[key] = toJson(read.value);
    else unavailable.push(key);
  }
  if (unavailable.length > 0) fields[UNAVAILABLE] = unavailable;
  return fields;
}

function gettersOf(instance: object): string[] {
  const prototype = Object.getPrototypeOf(instance) as object;
  if (Object.getPrototypeOf(prototype) === null) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  return [
    ...own.flatMap(([key, descriptor]) => (descriptor.get ? key : [])),
    ...gettersOf(prototype),
  ];
}

/** Nothing for a getter that throws, or gives a promise or a live object such as a connection. */
function readGetter(user: object, key: string): { value: unknown } | undefined {
  try {
    const value: unknown = Reflect.get(user, key);
    if (types.isPromise(value)) value.catch(() => undefined);
    const isData =
      typeof value !== 'object' ||
      value === null ||
      Array.isArray(value) ||
      types.isDate(value) ||
      isPlain(value);
    return isData && !isThenable(value) ? { value } : undefined;
  } catch {
    return undefined;
  }
}

/** Makes stored fields usable: dates are dates again, and reading what was not copied throws. */
export function reviveFields({ [UNAVAILABLE]: unavailable = [], ...stored }: Fields): Fields {
  const fields = reviveDates(stored) as Fields;
  for (const key of unavailable as string[]) {
    const message = `The principal's "${key}" is not plain data, so it was not kept. Load it in the principal option.`;
    Object.defineProperty(fields, key, {
      get() {
        throw new UsageException(message);
      },
    });
  }
  return fields;
}

function reviveDates(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(reviveDates);
  if ('$date' in value) return new Date(value.$date as number);
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, reviveDates(field)]));
}
