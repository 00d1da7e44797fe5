import { PolicyViolationException } from '../../contracts/policy-exceptions.js';
import { isPolicyOutage } from '../../contracts/reason-codes.js';
import type { CommitRefusal } from '../../contracts/store.js';
import type { Proposal, RunJournal } from '../../journal/run-journal.js';
import { recordNotStarted, recordReceipt, recordUnknown } from '../../journal/write-outcomes.js';
import { samePinnedCall } from '../../policy/pinned-call.js';
import { repeatKeyOf } from '../../policy/repeats.js';
import { RunInterruptedException } from '../../shared/errors/run-exceptions.js';
import { backoff } from '../../shared/time.js';
import { outcomeOf, writeOf, type Call } from '../../state/call-state.js';
import type { Entry, Outcome, ReceiptKeys } from '../../state/entries.js';
import type { UnknownCall } from '../../state/next-step.js';
import {
  attempt,
  commitIntent,
  commitReport,
  emitStarted,
  withdrawIntent,
} from '../calls/attempts.js';
import { BatchTally } from '../calls/gather-facts.js';
import { waitForPause } from '../calls/paused-calls.js';
import { EXECUTION, reviewCall, type ClearedCall } from '../calls/review-call.js';
import { violation, type LeasedRun } from '../leased-run.js';
import type { RunnerContext } from '../runner-context.js';
import { CallTransaction } from './call-transaction.js';
import { describeDatabaseError } from './database-errors.js';
import type { Receipt, Receipts } from './receipts.js';

/**
 * Makes one attempt at a transactional write. It ends with the receipt's outcome, or leaves the call
 * for `consultReceipt`. If the store refuses the intent or its places, nothing runs.
 */
export async function attemptTransaction(
  run: LeasedRun,
  cleared: ClearedCall,
  number: number,
  places: Pick<Proposal, 'entries' | 'addWrites'> = {},
): Promise<CommitRefusal | undefined> {
  const { journal, state, context } = run;
  const { index } = cleared.call;
  const receipts = receiptsOf(context);

  run.stop.throwIfStopped();
  const keys = writeOf(cleared.call)?.intent.receipt ?? receiptKeysOf(run, cleared);
  const committed = await commitIntent(run, cleared, number, places, keys);
  if ('reason' in committed) return committed;
  const { gate, timeLeft } = committed;

  if (number === 1) emitStarted(run, cleared);
  const intent = intentOf(state.call(index));
  const transaction = new CallTransaction(run, receipts, receiptOf(journal, intent), cleared, gate);
  const { ending, durationMs, facts } = await attempt(run, cleared, number, timeLeft, (inner) =>
    transaction.perform(inner),
  );
  const { outcome, foundReceipt, calledTool } = transaction;
  const obstacle = gate.obstacle();
  if (obstacle && !outcome) return withdrawIntent(run, intent, obstacle);

  const record = (latest: RunJournal) => {
    for (const fact of facts) latest.note(fact);
    if (outcome)
      recordReceipt(latest, index, outcome, foundReceipt ? {} : { attempt: number, durationMs });
    else if (!calledTool && number === 1) recordNotStarted(latest, intent);
    else if (calledTool && isLatest(latest, intent)) recordUnknown(latest, index, durationMs);
  };
  await commitReport(run, cleared, record);
  if (!outcome && !calledTool) throw unreachable(ending.cause);
  return undefined;
}

/** Learns from its receipt what became of a write. Without one, it runs again or is given up. */
export async function consultReceipt(run: LeasedRun, call: UnknownCall): Promise<void> {
  const { journal, context } = run;
  const { retry, recovery } = context.settings;
  const { intent } = call.state.write;
  const receipts = receiptsOf(context);
  const receipt = receiptOf(journal, intent);

  run.stop.throwIfStopped();
  let outcome = await receipts.find(receipt).catch(throwUnreachable);
  // An attempt that lost its process says little about the next one, so each takeover adds one.
  const maxAttempts = retry.maxAttempts + Math.min(run.state.recoveries, recovery.maxAttempts);
  if (!outcome && intent.attempt < maxAttempts) {
    if (call.state.is === 'unknown')
      await run.stop.sleep(backoff(intent.attempt, retry.initialDelayMs, retry.maxDelayMs));
    const reviewed = await reviewCall(run, call, new BatchTally());
    const isOutage = reviewed.type === 'deny' && isPolicyOutage(reviewed.denial.reasonCode);
    if (isOutage && (hasTriesLeft(run) || call.approvals.length > 0))
      throw violation(EXECUTION, reviewed.denial, reviewed.tool.name);
    const isSame = reviewed.type === 'run' && samePinnedCall(reviewed.pinned, intent.pinned);
    if (isSame && reviewed.tool.options.transactional) {
      const refusal = await attemptTransaction(run, reviewed, intent.attempt + 1);
      if (refusal?.reason === 'paused') waitForPause(run, call, refusal.tools);
      return;
    }
  }
  outcome ??= await receipts.close(receipt).catch(throwUnreachable);
  recordReceipt(journal, call.index, outcome, {});
  await run.commit();
}

/** A run that may not resume never gets to its receipt, so its write is settled before it stops. */
export async function closeIfDenied(run: LeasedRun, error: unknown): Promise<never> {
  const { journal, state, context } = run;
  const call = state.unsettled;
  if (!call?.state.write.intent.receipt || !(error instanceof PolicyViolationException))
    throw error;
  const isOutage = isPolicyOutage(error.reasonCode);
  if (isOutage && hasTriesLeft(run)) throw error;
  const [receipts, receipt] = [receiptsOf(context), receiptOf(journal, call.state.write.intent)];
  const keepsApproval = isOutage && call.approvals.length > 0;
  const asking = keepsApproval ? receipts.find(receipt) : receipts.close(receipt);
  const outcome = await asking.catch(throwUnreachable);
  if (outcome) recordReceipt(journal, call.index, outcome, {});
  throw error;
}

/**
 * An outage of policy is no reason to give up a write that was allowed. But one that outlasts
 * recovery's attempts may never end, as when a guard throws because its row is gone. The write is
 * then given up, unless people have said yes to it: that one stops its run, and waits for an operator.
 */
function hasTriesLeft({ state, context }: LeasedRun): boolean {
  return state.recoveries < context.settings.recovery.maxAttempts;
}

/** Settles the write that a cancelled run has left in doubt. False if the database cannot say yet. */
export async function closeCancelled(
  context: RunnerContext,
  journal: RunJournal,
): Promise<boolean> {
  const intent = journal.state.unsettled?.state.write.intent;
  if (!intent?.receipt) return true;
  const outcome: Outcome | undefined = await context.receipts
    ?.close(receiptOf(journal, intent))
    .catch(() => undefined);
  if (!outcome) return false;
  await context.journals.update(journal.id, (latest) =>
    recordReceipt(latest, intent.call, outcome, {}),
  );
  return true;
}

/**
 * A store that was restored from a backup can give a call's position to another call, and the same
 * write to another run. So one key names the position together with the call, and one the write.
 */
function receiptKeysOf(run: LeasedRun, { call, tool, pinned, effect }: ClearedCall): ReceiptKeys {
  const { state, journal, context } = run;
  const { keyring } = context;
  const digest =
    effect?.fingerprint ??
    state.call(call.index).repeatKey ??
    repeatKeyOf(tool, run.principal, pinned.parsed ?? pinned.input, keyring);
  const what = `:${digest.slice(0, 16)}`;
  const callId = state.idempotencyKey(call) + what;
  if (effect) return { callId, writeId: effect.key };

  const madeBefore = state.calls.filter(
    (each) => outcomeOf(each)?.ok && writeOf(each)?.intent.receipt?.callId.endsWith(what),
  );
  const request = journal.record.requestKey ?? state.id;
  const writeId = keyring.digest('receipt', `${request} ${digest} ${madeBefore.length}`);
  return { callId, writeId };
}

function intentOf(call: Call): Entry<'intent'> {
  const write = writeOf(call);
  if (!write) throw new Error(`Call ${call.index} has no intent.`);
  return write.intent;
}

function isLatest({ state }: RunJournal, { call, nonce }: Entry<'intent'>): boolean {
  const latest = state.calls[call];
  return latest !== undefined && writeOf(latest)?.intent.nonce === nonce;
}

function receiptOf({ record }: RunJournal, { call, receipt, deadline }: Entry<'intent'>): Receipt {
  if (!receipt) throw new Error(`Call ${call} is not transactional.`);
  return { callId: receipt.callId, writeId: receipt.writeId, owner: record.owner, deadline };
}

function receiptsOf({ receipts }: RunnerContext): Receipts {
  if (receipts) return receipts;
  const lack = 'This process has no `transactions` option.';
  throw new RunInterruptedException('database', { cause: new Error(lack) }, lack);
}

const unreachable = (cause: unknown) =>
  new RunInterruptedException('database', { cause }, `It is ${describeDatabaseError(cause)}.`);

function throwUnreachable(cause: unknown): never {
  throw unreachable(cause);
}
