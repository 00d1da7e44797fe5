import { nextApprovalId } from '../../contracts/approval.js';
import { ToolOutcomeUnknownException } from '../../shared/errors/run-exceptions.js';
import { inDoubt, type CallState } from '../../state/run-state.js';
import { aboutCall, factsOf, noteApproval, refuseCall } from '../../journal/transitions.js';
import { toolCalled } from '../../declare/toolset.js';
import { isPolicyOutage } from '../../contracts/reason-codes.js';
import { violation, type ActiveRun } from '../active-run.js';
import { BatchLedger } from './claims.js';
import { resolveDoubt } from './doubt.js';
import { judge } from './judge.js';
import { aboutPinned } from './pinning.js';
import { read } from './read.js';
import { reinject } from './reinject.js';
import { answerRepeat } from './repeat.js';
import { emitStarted } from './tool-events.js';
import type { ApprovalNeed, ClearedCall, Verdict } from './verdict.js';
import { write } from './write.js';

/** Takes the calls of one reply to their answers, or suspends the run. */
export async function runBatch(run: ActiveRun): Promise<void> {
  const { state } = run;
  const calls = state.batch;

  for (const call of calls) {
    if (!call.answer && (call.intent || call.outcome)) await conclude(run, call);
  }

  const ledger = new BatchLedger();
  const verdicts: Verdict[] = [];
  for (const call of calls) {
    if (!call.answer) verdicts.push(await judge(run, call, ledger));
  }
  const queue = apply(run, verdicts);

  for (let index = 0; index < queue.length && state.status === 'running';) {
    const waited = index > 0;
    if (queue[index]!.tool.writes) await runWrite(run, calls, queue[index++]!, waited);
    else {
      const start = index;
      while (index < queue.length && !queue[index]!.tool.writes) index++;
      await runReads(run, queue.slice(start, index));
    }
  }
}

/** Acts on verdicts as a whole, and gives the calls that may run. One that waits holds up all. */
function apply(run: ActiveRun, verdicts: readonly Verdict[]): ClearedCall[] {
  const continues = run.operation.options.onDenied === 'continue';
  const denial = verdicts
    .filter((verdict) => verdict.type === 'deny')
    // An outage must not use up an approval, so it stops even a run that continues past denials.
    .find(
      ({ call, decision }) => !continues || (call.approval && isPolicyOutage(decision.reasonCode)),
    );
  if (denial) {
    throw violation('BEFORE_TOOL_EXECUTION', denial.decision, denial.tool.name);
  }
  run.halt.check();
  for (const verdict of verdicts) {
    if (verdict.type === 'refuse') refuseCall(run.journal, verdict.call, verdict.message);
    if (verdict.type === 'deny') {
      refuseCall(
        run.journal,
        verdict.call,
        `This call is not permitted, so it did not run. ${verdict.decision.reason}`,
      );
    }
    if (verdict.type === 'ask') requestApproval(run, verdict);
  }
  if (!verdicts.some((verdict) => verdict.type === 'ask'))
    return verdicts.filter((verdict) => verdict.type === 'run');
  run.journal.moveTo({ status: 'suspended' });
  return [];
}

function requestApproval(run: ActiveRun, need: ApprovalNeed): void {
  const { call, tool, pinned, demand, summary } = need;
  run.journal.append({
    type: 'requested',
    id: nextApprovalId(run.state),
    at: Date.now(),
    call: call.index,
    tool: factsOf(tool),
    pinned,
    summary,
    reloadsRequester: run.engine.options.reloadPrincipal !== undefined,
    ...demand,
  });
  noteApproval(run.journal, call.approval!, 'requested', aboutPinned(run, need));
}

async function judgeAgain(run: ActiveRun, { call }: ClearedCall, fullLimits?: readonly string[]) {
  return apply(run, [await judge(run, call, new BatchLedger(fullLimits))])[0];
}

/** Takes a call that has run to its answer, or parks the run if its outcome stays unknown. */
async function conclude(run: ActiveRun, call: CallState, cleared?: ClearedCall): Promise<void> {
  if (inDoubt(call)) await resolveDoubt(run, call);
  if (inDoubt(call)) {
    throw new ToolOutcomeUnknownException(
      call.intent!.tool.name,
      call.id,
      run.state.idempotencyKey(call),
    );
  }
  // Recovery may settle an abandoned run's doubt, but takes it no further.
  if (run.state.abandoned) run.halt.trigger('aborted');
  await reinject(run, call, cleared);
}

async function runReads(run: ActiveRun, group: readonly ClearedCall[]): Promise<void> {
  const admitted: ClearedCall[] = [];
  for (const first of group) {
    let cleared: ClearedCall | undefined = first;
    while (cleared && cleared.shares.length > 0) {
      const refusal = await run.commit({
        entry: { type: 'took-shares', call: first.call.index },
        takeShares: { holder: run.state.idempotencyKey(first.call), shares: cleared.shares },
      });
      if (refusal?.reason !== 'limit-exceeded') break;
      cleared = await judgeAgain(run, first, refusal.keys);
    }
    if (run.state.status !== 'running') return;
    if (cleared) admitted.push(cleared);
  }

  run.halt.check();
  for (const cleared of admitted) emitStarted(run, cleared);
  // Every read has to end before the journal is used again, even if one of them is halted.
  const ends = await Promise.allSettled(admitted.map((cleared) => read(run, cleared)));
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
  for (const cleared of admitted) await reinject(run, cleared.call, cleared);
}

async function runWrite(
  run: ActiveRun,
  batch: readonly CallState[],
  first: ClearedCall,
  waited: boolean,
): Promise<void> {
  const { call, tool } = first;
  const earlierWriteFailed = batch.some(
    ({ index, name, answer }) =>
      index < call.index && answer?.isError && toolCalled(run.operation, name)?.writes,
  );
  if (earlierWriteFailed && !first.approved) {
    run.journal.note({
      family: 'tool.execution',
      event: 'skipped',
      ...aboutCall(factsOf(tool), call.index),
    });
    return refuseCall(
      run.journal,
      call,
      'Skipped: an earlier write in this batch was rejected or failed, so this call did not run.',
    );
  }

  let cleared = waited ? await judgeAgain(run, first) : first;
  while (cleared) {
    const refusal = await write(run, cleared);
    if (!refusal) return conclude(run, call, cleared);
    if (refusal.reason === 'effect-taken' && (await answerRepeat(run, cleared))) {
      emitStarted(run, cleared);
      return conclude(run, call, cleared);
    }
    cleared = await judgeAgain(
      run,
      first,
      refusal.reason === 'limit-exceeded' ? refusal.keys : undefined,
    );
  }
}
