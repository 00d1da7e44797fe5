import type { Class } from '../../types.js';

interface Property {
  readonly name: string;
  readonly hidden?: boolean;
  readonly serializedName?: string;
}

/** A `Reference` or a `Collection`. */
interface Wrapper {
  isInitialized(): boolean;
  unwrap?(): unknown;
  getItems?(check: boolean): unknown[];
}

/** MikroORM puts an entity's metadata on its prototype. */
const propertiesOf = (entity: object) =>
  (entity as { __meta?: { props?: readonly Property[] } }).__meta?.props;

export function hiddenByMikroOrm(type: Class): string[] {
  const properties = propertiesOf(type.prototype) ?? [];
  return properties.filter(({ hidden }) => hidden).map(({ name }) => name);
}

/** The property that an entity's `toJSON` gives under another name. */
export function serializedAs(entity: object, key: string): string | undefined {
  return propertiesOf(entity)?.find(({ serializedName }) => serializedName === key)?.name;
}

/**
 * What a `Reference` or a `Collection` holds, and any other value itself. A collection that is not
 * loaded gives undefined, where its `toJSON` would claim that it is empty.
 */
export function unwrapped(value: unknown): unknown {
  const wrapper = value as Wrapper | null | undefined;
  if (
    typeof wrapper?.isInitialized !== 'function' ||
    !('loadItems' in wrapper || 'load' in wrapper)
  )
    return value;
  if (wrapper.getItems) return wrapper.isInitialized() ? wrapper.getItems(false) : undefined;
  return wrapper.unwrap ? wrapper.unwrap() : value;
}
