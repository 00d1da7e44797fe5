import type { ArgumentsHost } from '@nestjs/common';
import type { ToolgateModuleOptions } from './options.js';

/** The options as the application gave them. `Runtime.options` has those that are in force. */
export const TOOLGATE_OPTIONS = Symbol.for('toolgate.nest.options');

/** Optional. A global module provides an `OptionsOverride` under it. */
export const OPTIONS_OVERRIDE = Symbol.for('toolgate.optionsOverride');

/** Gives the options to use in place of the application's. */
export type OptionsOverride = (options: ToolgateModuleOptions) => ToolgateModuleOptions;

/** Optional. A global module provides a `ResultLocator` under it. */
export const RESULT_LOCATOR = Symbol.for('toolgate.nest.resultLocator');

/** Gives the URL at which a suspended run's result can be fetched. */
export type ResultLocator = (workflowRunId: string, host: ArgumentsHost) => string | undefined;

/** Nest prints this description when an AI service is used without the module. */
export const SERVICE_INTERCEPTOR = Symbol.for('ToolgateModule.forRoot()');
