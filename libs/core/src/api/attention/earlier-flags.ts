import type { RunFlag } from '../../contracts/store-controls.js';
import type { RunEvidence } from '../../contracts/store.js';
import { checkedChain } from '../../journal/evidence-chain.js';
import { wroteAndStopped } from '../../journal/flags.js';
import type { RunnerContext } from '../../runner/runner-context.js';
import { IntegrityException } from '../../shared/errors/store-exceptions.js';
import { recordedEffects } from '../../state/recorded-effects.js';
import { isStopAcknowledged, openConflicts } from './from-evidence.js';

/** The migration leaves this setting in a store that already had runs. */
const OWED = 'flags.owed';
const FIRST_PASS = 'flags.first-pass';
const LAST_PASS = 'flags.last-pass';
/** Replicas of 0.1 may go on for a while after the upgrade, so there is a second pass this much later. */
const OVERLAP_MS = 24 * 3_600_000;

const isFinishedIn = (settings: ReadonlyMap<string, string>) =>
  !settings.has(OWED) || settings.has(LAST_PASS);

/** Flags the runs that release 0.1 stored, which raised no flags of its own. */
export class EarlierFlags {
  private passing?: Promise<void>;
  private isFinished = false;

  constructor(
    private readonly services: Pick<RunnerContext, 'store' | 'settings'>,
    private readonly keepGoing: () => boolean,
  ) {}

  /** Callers share a pass that is under way. */
  async catchUp(): Promise<void> {
    if (!this.isFinished)
      await (this.passing ??= this.pass().finally(() => (this.passing = undefined)));
  }

  /** Whether every run has its flags, so that none need be found by looking through them all. */
  async areComplete(): Promise<boolean> {
    return (this.isFinished ||= isFinishedIn(await this.services.store.readSettings()));
  }

  private async pass(): Promise<void> {
    const { store } = this.services;
    const settings = await store.readSettings();
    this.isFinished = isFinishedIn(settings);
    const startedAt = Math.floor(store.now());
    const from = settings.has(FIRST_PASS) ? Number(settings.get(FIRST_PASS)) : undefined;
    if (this.isFinished || (from !== undefined && startedAt < from + OVERLAP_MS)) return;

    for await (const stored of store.readEvidence({ from })) {
      if (!this.keepGoing()) return;
      for (const flag of this.flagsOf(stored)) await store.raiseFlag(stored.run, flag);
    }
    await store.addSetting(from === undefined ? FIRST_PASS : LAST_PASS, String(startedAt));
  }

  private flagsOf({ run, evidence }: RunEvidence): RunFlag[] {
    const { store, settings } = this.services;
    const flags: RunFlag[] = [];
    if (run.status === 'cancelled' && run.endedAt === null) flags.push('unknown-outcome');
    try {
      const records = checkedChain(run, evidence);
      if (openConflicts(records).length > 0) flags.push('conflict');
      // Nothing more can be learnt about, or done with, a run that stopped before its retention.
      const isRecent = run.updatedAt > store.now() - settings.retentionMs;
      const isStopped = wroteAndStopped(run.status, recordedEffects(records));
      if (isRecent && isStopped && !isStopAcknowledged(records)) flags.push('stopped');
    } catch (error) {
      if (!(error instanceof IntegrityException)) throw error;
    }
    return flags;
  }
}
