import { Inject, Module, type DynamicModule } from '@nestjs/common';
import { ApplicationConfig } from '@nestjs/core';
import { ConfigurationException } from '#core';
import { Callers, RESULT_LOCATOR } from '#nest';
import { SameOriginGuard } from './access/browser.guard.js';
import { ViewerGuard } from './access/viewer.guard.js';
import { controllersOf } from './controllers.js';
import { Replies } from './http/replies.js';
import { ConsoleSettings, type ToolgateConsoleOptions } from './options.js';
import { resultLocator } from './result-locator.js';

/** The approval console: a page and its REST routes. Import it once, beside `ToolgateModule`. */
@Module({})
export class ToolgateConsoleModule {
  static forRoot(options: ToolgateConsoleOptions): DynamicModule {
    const settings = new ConsoleSettings(options);
    return {
      module: ToolgateConsoleModule,
      // So that ToolgateModule finds the result locator.
      global: true,
      imports: options.imports,
      controllers: controllersOf(options, settings),
      providers: [
        { provide: ConsoleSettings, useValue: settings },
        {
          provide: RESULT_LOCATOR,
          inject: [ConsoleSettings, ApplicationConfig],
          useFactory: resultLocator,
        },
        Replies,
        SameOriginGuard,
        ViewerGuard,
        ...options.guards.filter((guard) => typeof guard === 'function'),
      ],
      exports: [RESULT_LOCATOR],
    };
  }

  /** @internal */
  constructor(@Inject(Callers) callers: Callers) {
    if (callers.configured) return;
    throw new ConfigurationException([
      {
        where: "ToolgateModule's principal",
        problem: 'The console cannot tell who is asking without it.',
        remedy: 'Add principal: (context) => context.switchToHttp().getRequest().user.',
      },
    ]);
  }
}
