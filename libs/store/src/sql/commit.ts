import {
  IntegrityException,
  StoreException,
  type Commit,
  type CommitRefusal,
  type WriteRecord,
} from '#core';
import * as statements from './commit-statements.js';
import { exchangeWrites } from './conversations.js';
import { deliveryWrites, isHeard, unlessHeard } from './deliveries.js';
import { write, type Chain, type Driver } from './driver.js';
import { kindsOf, list, storeKinds, unlist, type Kind } from './listings.js';
import { flagChanges } from './flags.js';
import { pauseChanges, pausedTools, unlessPaused } from './pauses.js';
import { exceededLimits, shareWrites, sumShares } from './shares.js';
import type { Call } from './statement.js';
import { addUsage } from './usage.js';
import { writeChanges } from './writes.js';

/** Each further attempt means that another run took a key and let it go within a round trip. */
const MAX_ATTEMPTS = 50;

/** Thrown to roll the transaction back. */
class LimitExceeded extends Error {
  constructor(readonly keys: readonly string[]) {
    super('A limit would be exceeded.');
  }
}

/** Writes first and asks why only if that fails, so that the usual commit reads nothing. */
export async function applyCommit(
  driver: Driver,
  commit: Commit,
): Promise<CommitRefusal | undefined> {
  const { leaseExpiredBy = null, replaces = null, unlessSetting = null } = commit;
  const update = { leaseExpiredBy, replaces, unlessSetting, ...commit.run };
  const kinds = commit.listUnder && kindsOf(commit.run, commit.listUnder);
  const storing = kinds && storeKinds(driver, kinds);
  if (storing) await storing;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    try {
      if (await send(driver, commit, writesOf(commit, rowWrite(commit, update, attempt), kinds)))
        return undefined;
    } catch (error) {
      if (error instanceof LimitExceeded) {
        // The rollback undid any catching up, which each refusal would otherwise have to repeat.
        for (const { key, since } of commit.takeShares?.shares ?? []) {
          await sumShares(driver, { key, since, exceptHolder: '' });
        }
        return { reason: 'limit-exceeded', keys: error.keys };
      }
      if (!driver.isUniqueViolation(error)) throw error;
    }
    const refusal = await explain(driver, commit, update);
    if (refusal) return refusal;
  }
  throw new StoreException(`A commit met a conflict ${MAX_ATTEMPTS} times, with no lasting cause.`);
}

function rowWrite(commit: Commit, run: statements.RunUpdate, attempt: number): Call {
  if (run.version === 1) return statements.insertRun(run);
  // If more than the run's progress has changed, the next attempt lands.
  return (commit.keepsLease && attempt === 0 ? statements.advanceRun : statements.updateRun)(run);
}

function writesOf(commit: Commit, row: Call, kinds: Kind[] | undefined): Chain {
  const { run, evidence, sealed } = commit;
  const calls: [Call, ...Call[]] = [
    unlessHeard(commit.unlessPaused ? unlessPaused(row, commit) : row, commit),
    statements.appendJournal({ id: run.id, version: run.version, evidence, sealed }),
  ];
  if (commit.unlist) calls.push(unlist(run));
  if (kinds) for (const kind of kinds) calls.push(list(run, kind));
  for (const approval of commit.openApprovals ?? []) calls.push(statements.openApproval(approval));
  for (const id of commit.closeApprovals ?? []) calls.push(statements.closeApproval({ id }));
  if (commit.reserveEffect) calls.push(statements.reserveEffect(commit.reserveEffect));
  for (const effect of commit.completeEffects ?? []) calls.push(statements.completeEffect(effect));
  for (const key of commit.releaseEffects ?? []) calls.push(statements.releaseEffect({ key }));
  if (commit.addWrites || commit.endWrites) calls.push(...writeChanges(commit));
  if (commit.addUsage) calls.push(...commit.addUsage.map(addUsage));
  if (commit.saveConversation) calls.push(...exchangeWrites(commit.saveConversation, run));
  if (
    commit.addEvents ||
    commit.retryDeliveries ||
    commit.failDeliveries ||
    commit.discardDeliveries
  )
    calls.push(...deliveryWrites(commit));
  if (commit.releaseShares || commit.takeShares) calls.push(...shareWrites(commit, run.updatedAt));
  if (commit.setFlags) calls.push(...flagChanges(commit));
  if (commit.addPause || commit.removePauses) calls.push(...pauseChanges(commit));
  return calls;
}

function send(driver: Driver, commit: Commit, writes: Chain): Promise<boolean> {
  const { takeShares, durable } = commit;
  const limited = takeShares?.shares.some(({ max }) => max !== null);
  const ordered = writes.length > 3 && touchesRowTwice(commit);
  if (!limited && !ordered) return driver.write(writes, durable, keepsToItself(commit));

  return driver.transaction(
    function* () {
      if (!(yield* write(ordered ? [writes[0]] : writes))) return false;
      if (ordered) yield* writes.slice(1);
      const keys = takeShares && limited ? yield* exceededLimits(takeShares) : [];
      if (keys.length > 0) throw new LimitExceeded(keys);
      return true;
    },
    durable,
    takeShares?.shares.map(({ key }) => key),
  );
}

/** Whether the rows that a commit updates or deletes are those of its own run alone. */
function keepsToItself(commit: Commit): boolean {
  const { releaseEffects, takeShares, releaseShares, removePauses, saveConversation } = commit;
  const dropped = saveConversation?.dropped?.length;
  return !(releaseEffects || takeShares || releaseShares || removePauses || dropped);
}

function touchesRowTwice(commit: Commit): boolean {
  const { openApprovals = [], closeApprovals = [], reserveEffect } = commit;
  const { completeEffects = [], releaseEffects = [], addWrites = [], endWrites = [] } = commit;
  const changes = [closeApprovals, completeEffects, releaseEffects, endWrites];
  if (changes.every(({ length }) => length === 0) && openApprovals.length + addWrites.length < 2)
    return false;
  const effects = reserveEffect ? [reserveEffect, ...completeEffects] : completeEffects;
  return [
    [...openApprovals.map(({ id }) => id), ...closeApprovals],
    [...effects.map(({ key }) => key), ...releaseEffects],
    [...addWrites, ...endWrites].map(({ key, position }) => `${position} ${key}`),
  ].some((keys) => new Set(keys).size < keys.length);
}

/** Why a commit failed, or nothing if the obstacle has gone since. */
async function explain(
  driver: Driver,
  commit: Commit,
  update: statements.RunUpdate,
): Promise<CommitRefusal | undefined> {
  const tools = commit.unlessPaused ? await pausedTools(driver, commit) : [];
  // Each look starts with the run's row, so an earlier try that lands meanwhile is no obstacle.
  for (const added of commit.addWrites?.length ? commit.addWrites : [undefined]) {
    const refusal = await findObstacle(driver, commit, update, added, tools);
    if (refusal) return refusal;
  }
  return (await isHeard(driver, commit)) ? { reason: 'heard' } : undefined;
}

async function findObstacle(
  driver: Driver,
  { run, reserveEffect }: Commit,
  update: statements.RunUpdate,
  added: Pick<WriteRecord, 'key' | 'position'> | undefined,
  paused: readonly string[],
): Promise<CommitRefusal | undefined> {
  const wanted = {
    ...update,
    effectKey: reserveEffect?.key ?? null,
    writeKey: added?.key ?? null,
    writePosition: added?.position ?? null,
  };
  const found = (await driver.read(statements.findObstacles(wanted)))[0]!;
  const creates = run.version === 1;
  if (creates ? found.existing !== null : found.replaceable === null) return { reason: 'stale' };
  if (found.revocation !== null)
    throw new IntegrityException('The store refuses this process: its secret has been revoked.');
  if (found.journalled !== null) {
    throw new IntegrityException(
      `The journal of run ${run.id} already has version ${run.version}, which its row has not ` +
        'reached. The row was rolled back or deleted, or the journal was edited.',
    );
  }
  if (creates && found.requestHolder !== null) {
    return { reason: 'request-taken', runId: found.requestHolder };
  }
  if (found.conversationHolder !== null) {
    return { reason: 'conversation-taken', runId: found.conversationHolder };
  }
  if (paused.length > 0) return { reason: 'paused', tools: paused };
  if (found.effect !== null) return { reason: 'effect-taken' };
  return found.write === null ? undefined : { reason: 'write-taken' };
}
