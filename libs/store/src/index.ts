export { defaultStorage } from './defaults/default-storage.js';
export { SCHEMA_VERSION } from './sql/migrations.js';
