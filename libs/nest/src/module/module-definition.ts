import { ConfigurableModuleBuilder } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { ToolgateExceptionFilter } from '../errors/exception-filter.js';
import { CallerInterceptor } from '../request/caller-interceptor.js';
import { ToolgateLifecycleModule } from './lifecycle.js';
import type { ToolgateModuleOptions } from './options.js';
import { EXPORTED_PROVIDERS } from './providers.js';
import { TOOLGATE_OPTIONS } from './tokens.js';

/**
 * Gives `ToolgateModule` its `forRootAsync`. The providers are added here and not in `@Module()`,
 * where a bare `imports: [ToolgateModule]` would make a second Toolgate.
 */
export const { ConfigurableModuleClass } = new ConfigurableModuleBuilder<ToolgateModuleOptions>({
  optionsInjectionToken: TOOLGATE_OPTIONS,
})
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createToolgateOptions')
  .setExtras({}, ({ module, imports = [], providers = [] }) => ({
    module,
    global: true,
    imports: [...imports, DiscoveryModule, ToolgateLifecycleModule],
    providers: [...providers, ...EXPORTED_PROVIDERS, CallerInterceptor, ToolgateExceptionFilter],
    exports: [TOOLGATE_OPTIONS, ...EXPORTED_PROVIDERS],
  }))
  .build();
