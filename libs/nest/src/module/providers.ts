import type { InjectionToken, Provider } from '@nestjs/common';
import { ApplicationConfig, DiscoveryService, ModuleRef } from '@nestjs/core';
import { FunctionBridge } from '#bridge';
import {
  Approvals,
  Attention,
  Controls,
  Conversations,
  Deliveries,
  Evidence,
  OperationInterceptor,
  PolicyGuard,
  Runs,
  Runtime,
} from '#core';
import { Toolgate } from '#standalone';
import { FailureResponses } from '../errors/failure-responses.js';
import { Callers } from '../request/callers.js';
import { OpenResponses } from '../request/open-responses.js';
import { NestRuntime } from './nest-runtime.js';
import type { ToolgateModuleOptions } from './options.js';
import { injectablePolicyGuard } from './injectable-policy-guard.js';
import {
  SERVICE_INTERCEPTOR,
  TOOLGATE_OPTIONS,
  OPTIONS_OVERRIDE,
  type OptionsOverride,
} from './tokens.js';

function fromRuntime(provide: InjectionToken, useFactory: (runtime: Runtime) => unknown) {
  return { provide, inject: [Runtime], useFactory };
}

function fromToolgate(provide: InjectionToken, member: keyof Toolgate) {
  return { provide, inject: [Toolgate], useFactory: (toolgate: Toolgate) => toolgate[member] };
}

/** What the module exports. */
export const EXPORTED_PROVIDERS: Provider[] = [
  {
    provide: Runtime,
    inject: [
      TOOLGATE_OPTIONS,
      { token: OPTIONS_OVERRIDE, optional: true },
      DiscoveryService,
      ApplicationConfig,
      ModuleRef,
    ],
    useFactory(
      options: ToolgateModuleOptions,
      override: OptionsOverride | undefined,
      discovery: DiscoveryService,
      config: ApplicationConfig,
      moduleRef: ModuleRef,
    ) {
      return new NestRuntime(override?.(options) ?? options, discovery, config, moduleRef);
    },
  },
  FailureResponses,
  OpenResponses,
  fromRuntime(Toolgate, (runtime) => new Toolgate(runtime)),
  fromRuntime(Callers, (runtime) => new Callers(runtime.options)),
  fromRuntime(PolicyGuard, injectablePolicyGuard),
  fromToolgate(Approvals, 'approvals'),
  fromToolgate(Runs, 'runs'),
  fromToolgate(Conversations, 'conversations'),
  fromToolgate(Deliveries, 'deliveries'),
  fromToolgate(Controls, 'controls'),
  fromToolgate(Attention, 'attention'),
  fromToolgate(Evidence, 'evidence'),
  fromToolgate(FunctionBridge, 'functions'),
  fromToolgate(OperationInterceptor, 'interceptor'),
  {
    provide: SERVICE_INTERCEPTOR,
    inject: [OperationInterceptor],
    useFactory: (interceptor: OperationInterceptor) => interceptor,
  },
];
