import {
  Inject,
  Module,
  type BeforeApplicationShutdown,
  type DynamicModule,
  type OnModuleInit,
  type Provider,
} from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { OperationInterceptor, Runtime } from '#core';
import { bindServices } from '../discovery/services.js';
import { ToolgateExceptionFilter } from '../errors/exception-filter.js';
import { FailureResponses } from '../errors/failure-responses.js';
import { CallerInterceptor } from '../request/caller-interceptor.js';
import { ToolgateLifecycleModule } from './lifecycle.js';
import type {
  ToolgateModuleAsyncOptions,
  ToolgateModuleOptions,
  ToolgateOptionsFactory,
} from './options.js';
import { SHARED_PROVIDERS } from './providers.js';
import { TOOLGATE_OPTIONS } from './tokens.js';

/** Import it once, in the root module. It is global. */
@Module({})
export class ToolgateModule implements OnModuleInit, BeforeApplicationShutdown {
  static forRoot(options: ToolgateModuleOptions): DynamicModule {
    // As a value, the options and their secret would be serialised into Nest's module key.
    return ToolgateModule.forRootAsync({ useFactory: () => options });
  }

  /** For options that come from other providers, such as a configuration service. */
  static forRootAsync(options: ToolgateModuleAsyncOptions): DynamicModule {
    return {
      module: ToolgateModule,
      global: true,
      imports: [...(options.imports ?? []), ToolgateLifecycleModule],
      providers: [
        ...optionsProviders(options),
        ...SHARED_PROVIDERS,
        FailureResponses,
        CallerInterceptor,
        ToolgateExceptionFilter,
      ],
      exports: [
        TOOLGATE_OPTIONS,
        FailureResponses,
        ...SHARED_PROVIDERS.map(({ provide }) => provide),
      ],
    };
  }

  /** @internal */
  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(OperationInterceptor) private readonly interceptor: OperationInterceptor,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ApplicationConfig) config: ApplicationConfig,
    @Inject(CallerInterceptor) callers: CallerInterceptor,
    @Inject(ToolgateExceptionFilter) filter: ToolgateExceptionFilter,
  ) {
    // Added here, they come before every APP_INTERCEPTOR and APP_FILTER. That puts the interceptor
    // around the application's own, and makes the filter the last one that Nest tries.
    config.addGlobalInterceptor(callers);
    config.addGlobalFilter(filter);
  }

  onModuleInit(): void {
    bindServices(this.modules, this.interceptor);
  }

  /** Before the server closes, which waits for responses that stream `toolgate.events`. */
  beforeApplicationShutdown(): Promise<void> {
    return this.runtime.close();
  }
}

function optionsProviders(options: ToolgateModuleAsyncOptions): Provider[] {
  if ('useFactory' in options) {
    return [{ provide: TOOLGATE_OPTIONS, useFactory: options.useFactory, inject: options.inject }];
  }
  const provider = {
    provide: TOOLGATE_OPTIONS,
    inject: ['useClass' in options ? options.useClass : options.useExisting],
    useFactory: (factory: ToolgateOptionsFactory) => factory.createToolgateOptions(),
  };
  return 'useClass' in options ? [options.useClass, provider] : [provider];
}
