export { defaultStorage } from './defaults/default-storage.js';
