import type { ModulesContainer } from '@nestjs/core';
import { INTERCEPTOR, operationMethodsOf, type Class, type Interceptor } from '#core';
import { classOf, membersOf, type Member } from './container.js';

/** The class of a member, if it has operations. A mock in the place of a service has none. */
export function serviceOf(member: Member): Class | undefined {
  const { token, inject, instance } = member.wrapper;
  const isPendingFactory = inject && instance == null && typeof token === 'function';
  const type = isPendingFactory ? (token as Class) : classOf(member);
  return type && operationMethodsOf(type).size > 0 ? type : undefined;
}

/** Nest injects no properties into what `useValue` and `useFactory` give. */
export function bindServices(modules: ModulesContainer, interceptor: Interceptor): void {
  for (const member of membersOf(modules)) {
    const { instance, isNotMetatype } = member.wrapper;
    if (isNotMetatype && instance && serviceOf(member)) {
      Reflect.defineProperty(instance, INTERCEPTOR, { value: interceptor, configurable: true });
    }
  }
}
