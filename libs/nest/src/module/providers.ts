import type { FactoryProvider, InjectionToken } from '@nestjs/common';
import { ModuleRef, ModulesContainer } from '@nestjs/core';
import { FunctionBridge } from '#bridge';
import { Approvals, Evidence, OperationInterceptor, PolicyGuard, Runs, Runtime } from '#core';
import { Toolgate } from '#standalone';
import { Callers } from '../request/callers.js';
import { NestRuntime } from './nest-runtime.js';
import type { ToolgateModuleOptions } from './options.js';
import { policyGuardOf } from './policy-guard.js';
import {
  SERVICE_INTERCEPTOR,
  TOOLGATE_OPTIONS,
  OPTIONS_OVERRIDE,
  type OptionsOverride,
} from './tokens.js';

function ofRuntime(provide: InjectionToken, useFactory: (runtime: Runtime) => unknown) {
  return { provide, inject: [Runtime], useFactory };
}

function ofToolgate(provide: InjectionToken, member: keyof Toolgate) {
  return { provide, inject: [Toolgate], useFactory: (toolgate: Toolgate) => toolgate[member] };
}

/** What the module exports. */
export const SHARED_PROVIDERS: FactoryProvider[] = [
  {
    provide: Runtime,
    inject: [
      TOOLGATE_OPTIONS,
      { token: OPTIONS_OVERRIDE, optional: true },
      ModulesContainer,
      ModuleRef,
    ],
    useFactory(
      options: ToolgateModuleOptions,
      override: OptionsOverride | undefined,
      modules: ModulesContainer,
      moduleRef: ModuleRef,
    ) {
      return new NestRuntime(override?.(options) ?? options, modules, moduleRef);
    },
  },
  ofRuntime(Toolgate, (runtime) => new Toolgate(runtime)),
  ofRuntime(Callers, (runtime) => new Callers(runtime.options)),
  ofRuntime(PolicyGuard, policyGuardOf),
  ofToolgate(Approvals, 'approvals'),
  ofToolgate(Runs, 'runs'),
  ofToolgate(Evidence, 'evidence'),
  ofToolgate(FunctionBridge, 'functions'),
  ofToolgate(OperationInterceptor, 'interceptor'),
  {
    provide: SERVICE_INTERCEPTOR,
    inject: [OperationInterceptor],
    useFactory: (interceptor: OperationInterceptor) => interceptor,
  },
];
