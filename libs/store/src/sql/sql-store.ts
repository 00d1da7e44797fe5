import type { Store } from '#core';
import { backfill } from './backfill.js';
import { moveWakeAt } from './commit-statements.js';
import { applyCommit } from './commit.js';
import { Connection, type Database } from './connection.js';
import { deliveryStore } from './deliveries.js';
import type { Driver } from './driver.js';
import * as conversations from './conversations.js';
import { countEarlierRuns, hasUncountedRuns } from './usage-backfill.js';
import * as evidence from './evidence.js';
import * as flags from './flags.js';
import * as lookups from './lookups.js';
import * as pauses from './pauses.js';
import { rekey } from './rekey.js';
import { erase, prune } from './retention.js';
import { listRuns } from './search.js';
import { insertSetting, replaceSettings, selectSettings } from './settings.js';
import { sumShares } from './shares.js';
import type { Call } from './statement.js';
import { compactUsage, sumUsage } from './usage.js';
import { findWrites } from './writes.js';

/** The store, on either database. */
export function sqlStore(database: Database): Store {
  const connection = new Connection(database);
  const use = connection.use.bind(connection);
  const read: Driver['read'] = (call) => use('read', (driver) => driver.read(call));
  const readOne = async <Row>(call: Call<Row>) => (await read(call))[0];

  return {
    persistent: database.persistent,
    deliveries: deliveryStore(connection),
    open: () => connection.open(),
    close: () => connection.close(),
    now: () => connection.now(),

    commit: (commit) => use('commit', (driver) => applyCommit(driver, commit)),
    setWakeAt: ({ id, fence, status }, wakeAt) =>
      use('reschedule a run', (driver) =>
        driver.write([moveWakeAt({ id, fence, status, wakeAt })], false),
      ),

    findRun: (id) => readOne(lookups.selectRun({ id })),
    loadRun: (id) => use('load a run', (driver) => lookups.loadRun(driver, id)),
    listRuns: (query) => use('list runs', (driver) => listRuns(driver, query)),
    listEarlierRuns: (toolsOf, keepGoing) =>
      use('index earlier runs', (driver) =>
        backfill(driver, toolsOf, () => connection.isOpen && keepGoing()),
      ),
    dueRuns: (query) => use('find due runs', (driver) => lookups.dueRuns(driver, query)),
    listInbox: (query) => use('list approvals', (driver) => lookups.listInbox(driver, query)),
    async findEffect(key) {
      const effect = await readOne(lookups.selectEffect({ key }));
      return effect && { ...effect, done: effect.done !== 0 };
    },
    findWrites: (key, now) => use('find writes', (driver) => findWrites(driver, key, now)),
    findConversation: (key, range) =>
      use('read a conversation', (driver) => conversations.findConversation(driver, key, range)),
    listConversations: (query) =>
      use('list conversations', (driver) => conversations.listConversations(driver, query)),
    deleteConversation: (key) =>
      use('delete a conversation', (driver) => conversations.deleteConversation(driver, key)),
    sumShares: (key, since, exceptHolder) =>
      use('read a limit', (driver) => sumShares(driver, { key, since, exceptHolder })),

    listPauses: (tenantId) => use('list pauses', (driver) => pauses.listPauses(driver, tenantId)),
    async extendStartHorizon(until) {
      await use('start a write', (driver) =>
        driver.write([pauses.extendStartHorizon({ until })], true),
      );
    },
    readStartHorizon: async () => (await readOne(pauses.selectStartHorizon({})))?.until ?? 0,
    wakePaused: (at, tenantId) =>
      use('wake runs', (driver) => flags.wakePaused(driver, at, tenantId)),
    listAttention: (query) => use('list runs', (driver) => flags.listAttention(driver, query)),
    async raiseFlag({ id, version }, flag) {
      await use('flag a run', (driver) =>
        driver.write([flags.raiseFlag({ id, version, flag })], false),
      );
    },

    prune: (before, now) =>
      use('prune', (driver) => prune(driver, { before, now }, () => connection.isOpen)),
    erase: (...owners) => use('erase', (driver) => erase(driver, owners)),

    sumUsage: (query) => use('sum usage', (driver) => sumUsage(driver, query)),
    compactUsage: () =>
      use('add up usage', (driver) => compactUsage(driver, () => connection.isOpen)),
    countEarlierRuns: (count, only) =>
      use('count earlier runs', (driver) => countEarlierRuns(driver, count, only)),
    hasUncountedRuns: () => use('read', hasUncountedRuns),

    readEvidence: (query) => evidence.readEvidence(read, query),
    uncheckpointedRuns: (afterId = '', limit) =>
      read(evidence.selectUncheckpointed({ afterId, limit })),
    lastCheckpoint: () => readOne(evidence.selectLastCheckpoint({})),
    addCheckpoint: (checkpoint, covered) =>
      use('add a checkpoint', (driver) => evidence.addCheckpoint(driver, checkpoint, covered)),
    readCheckpoints: () => evidence.readCheckpoints(read),

    async readSettings() {
      const rows = await read(selectSettings({}));
      return new Map(rows.map(({ name, value }) => [name, value]));
    },
    replaceSettings: (names, name, value) =>
      use('replace settings', (driver) => replaceSettings(driver, names, { name, value })),
    rekey: (rekeying) =>
      use('move to a new secret', (driver) => rekey(driver, rekeying, () => connection.isOpen)),
    async addSetting(name, value) {
      await use('add a setting', (driver) => driver.write([insertSetting({ name, value })], true));
    },
  };
}
