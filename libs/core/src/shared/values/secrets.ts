import { types } from 'node:util';
import { dataProperties, ownRules, readProperty } from './objects.js';
import { unwrapped } from './orms/mikro-orm.js';
import { shows, transformsOf } from './rules.js';
import { isObject, isPlain } from './snapshot.js';
import { IN_DOUBT, transformed, type Audience } from './transforms.js';

/** Stands for every object, since a copy of one cannot be recognised. */
const SOME_OBJECT = {};

/**
 * The hidden and masked fields within objects that have a `toJSON`. One that the method has moved
 * elsewhere in its result is recognised by its name and value.
 */
export class Secrets {
  private readonly seen = new Set<object>();
  private readonly byName = new Map<string, Map<unknown, () => unknown>>();

  constructor(private readonly audience: Audience) {}

  /** What may be shown of a field that turned up somewhere in the JSON form of `source`. */
  screen(source: object, key: string, value: unknown): unknown {
    this.collect(source);
    const replace = this.byName.get(key)?.get(isObject(value) ? SOME_OBJECT : value);
    if (!replace) return value;
    return isObject(value) ? IN_DOUBT : replace();
  }

  private collect(source: object): void {
    const queue: unknown[] = [source];
    while (queue.length > 0) {
      const obj = unwrapped(queue.pop());
      if (!isObject(obj) || this.seen.has(obj) || ArrayBuffer.isView(obj)) continue;
      this.seen.add(obj);
      if (Array.isArray(obj) || types.isSet(obj) || types.isMap(obj)) {
        for (const item of obj.values()) queue.push(item);
        continue;
      }
      const all = isPlain(obj) ? [] : ownRules(obj, []);
      for (const key of dataProperties(obj)) {
        const value = readProperty(obj, key);
        const transforms = transformsOf(all, key);
        if (!all.every((rules) => shows(rules, key))) this.add(key, value, () => undefined);
        else if (transforms.length > 0) {
          this.add(key, value, () => transformed(transforms, { obj, key, value }, this.audience));
        }
        queue.push(value);
      }
    }
  }

  private add(key: string, value: unknown, replace: () => unknown): void {
    const values = this.byName.get(key) ?? new Map<unknown, () => unknown>();
    this.byName.set(key, values.set(isObject(value) ? SOME_OBJECT : value, replace));
  }
}
