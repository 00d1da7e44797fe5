import {
  ConfigurationException,
  hostOptionsCheck,
  optionCheck,
  type ConfigurationProblem,
} from '#core';
import type { ToolgateModuleAsyncOptions, ToolgateModuleOptions } from './options.js';

const unknownModuleOptions = hostOptionsCheck<ToolgateModuleOptions>({
  principal: true,
  tools: true,
  requestOnlyGuards: true,
});

const unknownAsyncOptions = optionCheck<ToolgateModuleAsyncOptions>({
  imports: true,
  useFactory: true,
  inject: true,
  useClass: true,
  useExisting: true,
  provideInjectionTokensFrom: true,
});

/** Unknown names, and what is wrong with the options that only Nest has. */
export function moduleOptionProblems(options: ToolgateModuleOptions): ConfigurationProblem[] {
  const problems = unknownModuleOptions(options).map((found) => ({ where: 'options', ...found }));
  if (options.principal !== undefined && typeof options.principal !== 'function') {
    problems.push({
      where: 'principal',
      problem: 'It is not a function.',
      remedy: 'Pass one, such as (context) => context.switchToHttp().getRequest().user.',
    });
  }
  if (!Array.isArray(options.requestOnlyGuards ?? [])) {
    problems.push({
      where: 'requestOnlyGuards',
      problem: 'It is not a list.',
      remedy: 'Pass one, such as [JwtAuthGuard].',
    });
  }
  return problems;
}

/** Throws at once, since without the options there is no start-up to report from. */
export function checkAsyncOptions(options: ToolgateModuleAsyncOptions): void {
  const problems = unknownAsyncOptions(options);
  if ([options.useFactory, options.useClass, options.useExisting].filter(Boolean).length !== 1) {
    problems.push({
      problem: 'It is unclear where the options come from.',
      remedy: 'Give one of useFactory, useClass and useExisting.',
    });
  }
  if (problems.length === 0) return;
  throw new ConfigurationException(problems.map((found) => ({ where: 'forRootAsync', ...found })));
}
