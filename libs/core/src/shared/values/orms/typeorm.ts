import type { Class } from '../../types.js';

interface Declaration {
  readonly target: unknown;
  readonly propertyName: string;
}

/** What TypeORM's decorators have recorded. It keeps this on the global object. */
interface Declarations {
  readonly columns: readonly (Declaration & { readonly options: { readonly select?: boolean } })[];
  readonly relations: readonly (Declaration & { readonly isLazy: boolean })[];
}

const declarations = () =>
  (globalThis as { typeormMetadataArgsStorage?: Declarations }).typeormMetadataArgsStorage;

function namesOn(type: Class, all: readonly Declaration[] = []): string[] {
  return all
    .filter(
      ({ target }) => target === type || Object.prototype.isPrototypeOf.call(target ?? {}, type),
    )
    .map(({ propertyName }) => propertyName);
}

export function unselectedByTypeOrm(type: Class): string[] {
  return namesOn(
    type,
    declarations()?.columns.filter(({ options }) => options.select === false),
  );
}

const lazyByClass = new WeakMap<Class, readonly string[]>();

/** Whether a field is a lazy relation. To read one starts a query. */
export function isLazyRelation(type: Class, property: string): boolean {
  let lazy = lazyByClass.get(type);
  if (!lazy) {
    const relations = declarations()?.relations.filter(({ isLazy }) => isLazy);
    lazyByClass.set(type, (lazy = namesOn(type, relations)));
  }
  return lazy.includes(property);
}

/** The field in which an entity keeps a lazy relation once it is loaded. */
export const loadedKey = (relation: string) => `__${relation}__`;

/** The lazy relation that a key holds, or null if the key only tracks its loading. */
export function lazyRelationAt(entity: object, key: string): string | null | undefined {
  if (!key.startsWith('__') || !key.endsWith('__')) return undefined;
  const name = key.slice(2, -2);
  if (name in entity) return name;
  return name.replace(/^(has|promise)_/, '') in entity ? null : undefined;
}
