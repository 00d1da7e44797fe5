import {
  Inject,
  Module,
  type BeforeApplicationShutdown,
  type DynamicModule,
  type OnModuleInit,
} from '@nestjs/common';
import { ApplicationConfig, DiscoveryService } from '@nestjs/core';
import { OperationInterceptor, Runtime } from '#core';
import { bindServices } from '../discovery/services.js';
import { ToolgateExceptionFilter } from '../errors/exception-filter.js';
import { CallerInterceptor } from '../request/caller-interceptor.js';
import { OpenResponses } from '../request/open-responses.js';
import { checkAsyncOptions } from './check-options.js';
import { ConfigurableModuleClass } from './module-definition.js';
import type { ToolgateModuleAsyncOptions, ToolgateModuleOptions } from './options.js';

/**
 * Finds the application's tools and AI services, and runs each operation as the caller of the
 * current request. Import it once, in the root module. It is global.
 *
 * @example
 * ```ts
 * ToolgateModule.forRoot({
 *   providers: { openai: new OpenAiProvider() },
 *   policy: PolicyConfiguration.secure({
 *     allowedProviders: ['openai'],
 *     allowedModels: ['gpt-5.5'],
 *     allowedTools: ['refund'],
 *     allowedPermissions: ['payment.refund'],
 *     allowWorkflowResume: true,
 *   }),
 *   principal: (context) => context.switchToHttp().getRequest().user,
 * });
 * ```
 */
@Module({})
export class ToolgateModule
  extends ConfigurableModuleClass
  implements OnModuleInit, BeforeApplicationShutdown
{
  static override forRoot(options: ToolgateModuleOptions): DynamicModule {
    // As a value, the options and their secret would be serialised into Nest's module key.
    return ToolgateModule.forRootAsync({ useFactory: () => options });
  }

  /** For options that come from other providers, such as a configuration service. */
  static override forRootAsync(options: ToolgateModuleAsyncOptions): DynamicModule {
    checkAsyncOptions(options);
    return super.forRootAsync(options);
  }

  /** @internal */
  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(OperationInterceptor) private readonly interceptor: OperationInterceptor,
    @Inject(DiscoveryService) private readonly discovery: DiscoveryService,
    @Inject(OpenResponses) private readonly responses: OpenResponses,
    @Inject(ApplicationConfig) config: ApplicationConfig,
    @Inject(CallerInterceptor) callers: CallerInterceptor,
    @Inject(ToolgateExceptionFilter) filter: ToolgateExceptionFilter,
  ) {
    super();
    // Added here, they come before every APP_INTERCEPTOR and APP_FILTER. That puts the interceptor
    // around the application's own, and makes the filter the last one that Nest tries.
    config.addGlobalInterceptor(callers);
    config.addGlobalFilter(filter);
  }

  onModuleInit(): void {
    bindServices(this.discovery, this.interceptor);
  }

  /** Before the server closes, which waits for responses that stream `toolgate.events`. */
  async beforeApplicationShutdown(): Promise<void> {
    await this.runtime.close();
    this.responses.dropStalled();
  }
}
