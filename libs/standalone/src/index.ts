export * from '#core/public';
export * from '#bridge';
export { AiService } from '#core';
export * from './create-toolgate.js';
export * from './toolgate.js';
