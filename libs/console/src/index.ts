export type * from './api-types.js';
export { ToolgateConsoleModule } from './console.module.js';
export type { ToolgateConsoleOptions } from './options.js';
