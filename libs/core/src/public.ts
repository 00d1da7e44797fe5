export * from './errors/configuration-exception.js';
export * from './errors/provider-exception.js';
export * from './errors/store-exceptions.js';
export * from './errors/toolgate-exception.js';
export type * from './model/provider.js';
export type * from './store/records.js';
export type * from './store/store.js';
export type * from './types.js';
