import { listenerMethodsOf, methodListeners, type Class, type ListenerDeclaration } from '#core';
import { supplierOf } from '../tools/instance-suppliers.js';
import { classOf, type ProviderEntry } from './container.js';

/** The `@AiListener` methods of providers and controllers. One that is provided twice counts once. */
export function listenersOf(entries: readonly ProviderEntry[]): ListenerDeclaration[] {
  const found: (ProviderEntry & { type: Class })[] = [];
  for (const entry of entries) {
    const { token, instance, metatype, inject } = entry.wrapper;
    // A factory that runs once per request has no instance yet. A mock has no listeners.
    const isPendingFactory = inject && instance == null && typeof token === 'function';
    const type = isPendingFactory ? (token as Class) : classOf(entry);
    if (!type || listenerMethodsOf(type).size === 0) continue;
    const isKnown = found.some(
      ({ wrapper: other }) =>
        (instance && other.instance === instance) ||
        (other.token === token && metatype != null && other.metatype === metatype),
    );
    if (!isKnown) found.push({ ...entry, type });
  }
  return found.flatMap(({ module, wrapper, type }) => {
    const supply = supplierOf(module, wrapper);
    // A request-scoped provider is made for each event, for its requester's tenant.
    return methodListeners(type, ({ principalId: id, tenantId }) =>
      supply({
        user: id === undefined ? undefined : { id, tenantId, permissions: [] },
        attributes: {},
      }),
    );
  });
}
