import { describe } from '@jest/globals';
import { commits } from './contract/commits.js';
import { deliveries } from './contract/deliveries.js';
import { controls } from './contract/controls.js';
import { lists } from './contract/lists.js';
import { retention } from './contract/retention.js';
import { search } from './contract/search.js';
import { shares } from './contract/shares.js';
import { sharing } from './contract/sharing.js';
import { usage } from './contract/usage.js';
import { writes } from './contract/writes.js';
import { onBothDatabases } from './databases.js';

onBothDatabases((db) => {
  describe('commits', () => commits(db));
  describe('shares of limits', () => shares(db));
  describe('repeated writes', () => writes(db));
  describe('deliveries', () => deliveries(db));
  describe('lists', () => lists(db));
  describe('search', () => search(db));
  describe('pauses and flags', () => controls(db));
  describe('retention', () => retention(db));
  describe('usage', () => usage(db));
  describe('a shared database', () => sharing(db));
});
