import type { CallState } from '../../state/run-state.js';
import { aboutCall, factsOf } from '../../journal/transitions.js';
import { toolCalled } from '../../declare/toolset.js';
import type { Ruling } from '../../policy/policy-guard.js';
import { deny } from '../../contracts/reason-codes.js';
import type { ActiveRun } from '../active-run.js';
import { approvalNeed } from './approval-need.js';
import { effectClaim, CallDenied, limitClaims, type BatchLedger } from './claims.js';
import { covers, demandOf } from './demand.js';
import { aboutPinned } from './pinning.js';
import { offeredTool, prepare } from './prepare.js';
import { EFFECT_CONFLICT } from './repeat.js';
import type { Denial, PreparedCall, Refusal, Verdict } from './verdict.js';

const POINT = 'BEFORE_TOOL_EXECUTION';

/** Refuses a call to a tool that the model was not shown, without telling whether it exists. */
export function refuseUnoffered(run: ActiveRun, call: CallState): Refusal {
  // A made-up name is the model's text, which evidence does not hold.
  const known = toolCalled(run.operation, call.name) ?? run.engine.registry.tools.get(call.name);
  run.record(POINT, deny('tool-not-offered'), { toolName: known?.name, call: call.index });
  const message = `The tool ${JSON.stringify(call.name.slice(0, 80))} is not available. Use only the tools offered.`;
  return { type: 'refuse', call, message };
}

/** Decides what happens to one call, and records the decision. It changes nothing else. */
export async function judge(
  run: ActiveRun,
  call: CallState,
  ledger: BatchLedger,
): Promise<Verdict> {
  const { approval } = call;
  if (approval?.status === 'rejected') {
    const reason = approval.votes.at(-1)!.note;
    return {
      type: 'refuse',
      call,
      message: `A reviewer rejected this call, so it did not run.${reason ? ` Reason: ${reason}` : ''}`,
    };
  }
  if (approval?.status === 'expired') {
    return {
      type: 'refuse',
      call,
      message: 'Nobody approved this call in time, so it did not run.',
    };
  }

  const tool = offeredTool(run, call);
  if (!tool) return refuseUnoffered(run, call);
  const prepared = await prepare(run, call, tool, 'with guards');
  if (prepared.type === 'prepared') return decide(run, prepared, ledger);
  const about = aboutCall(factsOf(tool), call.index, () => ({
    inputDigest: run.digest(call.arguments),
  }));
  run.record(POINT, prepared.type === 'deny' ? prepared.decision : deny('input-invalid'), about);
  return prepared;
}

async function decide(
  run: ActiveRun,
  prepared: PreparedCall,
  ledger: BatchLedger,
): Promise<Verdict> {
  const { call, tool, binding, input, pinned } = prepared;
  const about = aboutPinned(run, prepared);
  const denied = (decision: Denial['decision']): Denial => {
    run.record(POINT, decision, about);
    return { type: 'deny', call, tool, decision };
  };
  const hookFailed = (cause: unknown) => {
    if (cause instanceof CallDenied) return denied(deny(cause.reasonCode));
    run.reportError(tool, cause);
    return denied({ ...deny('tool-hook-failed'), cause });
  };

  const ruling = await run.ask(POINT, tool, { input });
  if (ruling.type === 'DENY') return denied(ruling);

  // A retry already holds its effect key and its shares.
  let effect = call.intent?.effect;
  let claims: ReturnType<typeof limitClaims> = [];
  if (!call.intent) {
    try {
      effect = effectClaim(run, prepared);
      claims = limitClaims(run, prepared);
    } catch (error) {
      return hookFailed(error);
    }
  }
  const earlier =
    effect && !call.intent ? await run.engine.store.findEffect(effect.key) : undefined;
  if (earlier?.done && earlier.fingerprint !== effect!.fingerprint) {
    run.record(POINT, deny('effect-conflict'), about);
    return { type: 'refuse', call, message: EFFECT_CONFLICT };
  }

  // A repeat makes no new effect, so no limit stands in its way.
  const repeats = earlier !== undefined || (effect !== undefined && ledger.effects.has(effect.key));
  const counted = repeats && !ledger.hasFullLimits ? [] : claims;
  const exceeded =
    counted.length > 0 ? await ledger.exceeded(run, run.state.idempotencyKey(call), counted) : [];
  if (exceeded.some(({ limit }) => (limit.beyond ?? 'deny') === 'deny'))
    return denied(deny('limit-exceeded'));

  const requirements = ruling.type === 'REQUIRE_APPROVAL' ? ruling.requirements : [];
  const demand = demandOf(tool, requirements, exceeded, run.engine.settings.approvalTimeoutMs);
  const approved = covers(call.approval, prepared, demand);
  if (demand && !approved) {
    const need = await approvalNeed(run, prepared, demand).catch(hookFailed);
    if (need.type === 'deny') return need;
    ledger.add(counted, effect);
    const needed: Ruling = { type: 'REQUIRE_APPROVAL', requirements };
    run.record(
      POINT,
      needed,
      exceeded.length > 0 ? { ...about, reasonCode: 'limit-exceeded' } : about,
    );
    return need;
  }

  ledger.add(counted, effect);
  const basis = approved
    ? { reasonCode: 'approved', approvalId: call.approval!.request.id }
    : undefined;
  run.record(POINT, { type: 'ALLOW' }, { ...about, ...basis });
  const shares =
    call.intent?.shares ??
    claims.map((claim) => (exceeded.includes(claim) ? { ...claim.share, max: null } : claim.share));
  return { type: 'run', call, tool, binding, input, pinned, approved, effect, shares };
}
