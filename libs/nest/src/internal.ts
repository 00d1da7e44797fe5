// What the console, the MCP server, the test kit and the CLI build on. Users get only `index.ts`.
export { Runtime } from '#core';
export * from './index.js';
export { httpStatusOf } from './errors/status.js';
export { toolgateOf } from './module/toolgate-of.js';
export {
  RESULT_LOCATOR,
  TOOLGATE_OPTIONS,
  OPTIONS_OVERRIDE,
  type OptionsOverride,
  type ResultLocator,
} from './module/tokens.js';
export { Callers } from './request/callers.js';
export * from './request/http.js';
export { disconnectSignal } from './request/transport.js';
