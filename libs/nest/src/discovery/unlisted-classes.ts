import { Scope, type InjectionToken, type Type } from '@nestjs/common';
import {
  PARAMTYPES_METADATA,
  PROPERTY_DEPS_METADATA,
  SCOPE_OPTIONS_METADATA,
  SELF_DECLARED_DEPS_METADATA,
} from '@nestjs/common/constants.js';
import type { ModuleRef } from '@nestjs/core';
import { UndefinedDependencyException } from '@nestjs/core/errors/exceptions/undefined-dependency.exception.js';
import { UnknownDependenciesException } from '@nestjs/core/errors/exceptions/unknown-dependencies.exception.js';
import { loggable, type Class } from '#core';

// For classes that Toolgate has to create because no module lists them.

type Dependency = InjectionToken | { forwardRef(): InjectionToken };

/** The tokens that a class injects, through its constructor and its properties. */
export function dependenciesOf(type: Class): InjectionToken[] {
  const read = <T>(key: string): T[] => Reflect.getMetadata(key, type) ?? [];
  const parameters = [...read<Dependency>(PARAMTYPES_METADATA)];
  for (const { index, param } of read<{ index: number; param: Dependency }>(
    SELF_DECLARED_DEPS_METADATA,
  )) {
    parameters[index] = param;
  }
  const properties = read<{ type: Dependency }>(PROPERTY_DEPS_METADATA).map((each) => each.type);
  return [...parameters, ...properties].map((each) =>
    typeof each === 'object' && each ? each.forwardRef() : each,
  );
}

/** Whether Nest would make a class request-scoped, were it a provider. */
export function dependsOnRequest(type: Class, moduleRef: ModuleRef): boolean {
  if (Reflect.getMetadata(SCOPE_OPTIONS_METADATA, type)?.scope === Scope.REQUEST) return true;
  return dependenciesOf(type).some((token) => {
    try {
      return moduleRef.introspect(token as Type).scope === Scope.REQUEST;
    } catch {
      // Either it is optional, or creating the class will report it.
      return false;
    }
  });
}

/** Nest's own message names the missing dependency. A constructor's may hold anything. */
export function whyNotCreated(error: unknown): string {
  const isUnresolved =
    error instanceof UnknownDependenciesException || error instanceof UndefinedDependencyException;
  return isUnresolved ? error.message : `Creating it threw ${loggable(error)}.`;
}
