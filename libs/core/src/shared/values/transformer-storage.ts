import 'reflect-metadata';
import { Exclude, Expose, Transform, Type } from 'class-transformer';
// @ts-expect-error -- class-transformer ships this file's types in another folder.
import * as commonJs from 'class-transformer/cjs/storage.js';
import type { MetadataStorage } from 'class-transformer/types/MetadataStorage.js';

/**
 * Where the application's class-transformer decorators write. The package does not export it, so
 * it is imported by path. A bundler gives the application another build of the package than that
 * path's, and then the storage is put together from the maps that the decorators really fill.
 */
export const transformerStorage: MetadataStorage = inUse(commonJs.defaultMetadataStorage);

function inUse(storage: MetadataStorage): MetadataStorage {
  class Probe {}
  Expose()(Probe);
  if (storage.getStrategy(Probe) !== 'none') return storage;
  return Object.assign(Object.create(storage), {
    _typeMetadatas: mapFilledBy(Type()),
    _transformMetadatas: mapFilledBy(Transform(() => undefined)),
    _exposeMetadatas: mapFilledBy(Expose()),
    _excludeMetadatas: mapFilledBy(Exclude()),
  });
}

/** Watches `Map.prototype.set` for the length of one synchronous call. Nothing else shows the map. */
function mapFilledBy(decorate: PropertyDecorator): unknown {
  class Probe {}
  const filled: unknown[] = [];
  const set = Reflect.get(Map.prototype, 'set');
  Map.prototype.set = function (key, value) {
    if (key === Probe) filled.push(this);
    return set.call(this, key, value);
  };
  try {
    decorate(Probe.prototype, 'field');
  } finally {
    Map.prototype.set = set;
  }
  if (filled.length === 1) return filled[0];
  throw new Error('Toolgate cannot read the decorators of this class-transformer. Install 0.5.');
}
