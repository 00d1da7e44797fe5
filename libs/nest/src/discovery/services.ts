import type { DiscoveryService } from '@nestjs/core';
import { INTERCEPTOR, operationMethodsOf, type Class, type Interceptor } from '#core';
import { classOf, providersOf, type ProviderEntry } from './container.js';

/** The class of a provider, if it has operations. A mock in the place of a service has none. */
export function serviceOf(entry: ProviderEntry): Class | undefined {
  const { token, inject, instance } = entry.wrapper;
  const isPendingFactory = inject && instance == null && typeof token === 'function';
  const type = isPendingFactory ? (token as Class) : classOf(entry);
  return type && operationMethodsOf(type).size > 0 ? type : undefined;
}

/** Connects the services that `useValue` and `useFactory` give, since Nest injects nothing there. */
export function bindServices(discovery: DiscoveryService, interceptor: Interceptor): void {
  for (const entry of providersOf(discovery)) {
    const { instance, isNotMetatype } = entry.wrapper;
    if (isNotMetatype && instance && serviceOf(entry)) {
      Reflect.defineProperty(instance, INTERCEPTOR, { value: interceptor, configurable: true });
    }
  }
}
