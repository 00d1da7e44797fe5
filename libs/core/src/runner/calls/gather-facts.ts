import { deny } from '../../contracts/reason-codes.js';
import type { Settings } from '../../contracts/settings.js';
import type { Share } from '../../contracts/store-records.js';
import { hasHadName } from '../../declare/lineage.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import type { CallFacts } from '../../policy/decide-call.js';
import { CallDenied, effectKeyOf, sharesOf } from '../../policy/limits.js';
import type { EffectKey, LimitShare } from '../../policy/limits.js';
import type { Denial, GateDecision } from '../../policy/policy-guard.js';
import { writeOf, type Call } from '../../state/call-state.js';
import type { LeasedRun } from '../leased-run.js';
import type { PreparedCall } from './prepare-call.js';

const OBJECTED = 'A reviewer has already rejected or changed a call of this tool in this run.';

/** What the calls of a batch that were reviewed before this one would take, if they ran. */
export class BatchTally {
  readonly effectKeys = new Set<string>();
  readonly amounts = new Map<string, number>();

  /** `fullLimits` are those of which the store has just refused a share. */
  constructor(readonly fullLimits: readonly string[] = []) {
    for (const key of fullLimits) this.amounts.set(key, Infinity);
  }

  /** Whether a share would pass its limit, on top of these and of what other calls have `taken`. */
  exceeds({ key, amount, max }: Share, taken: number): boolean {
    return taken + (this.amounts.get(key) ?? 0) + amount > (max ?? Infinity);
  }

  add(shares: readonly LimitShare[], effect: EffectKey | undefined): void {
    if (effect) this.effectKeys.add(effect.key);
    for (const { share } of shares)
      this.amounts.set(share.key, (this.amounts.get(share.key) ?? 0) + share.amount);
  }
}

/** Once someone has rejected or changed a call, the model must not get round them with a smaller one. */
export function objectionsTo(
  { state }: Pick<LeasedRun, 'state'>,
  call: Call,
  tool: Tool,
): CallFacts['objections'] {
  if (state.suspensions === 0 || writeOf(call)) return undefined;
  const objections = state.approvals
    .filter(
      ({ status, request }) =>
        (status === 'rejected' || status === 'changed') && hasHadName(tool, request.tool.name),
    )
    .flatMap(({ request }) => {
      const [quorum, reason] = request.call === call.index ? [1] : [request.quorum, OBJECTED];
      return request.permissions.map((permission) => ({ permission, quorum, reason }));
    });
  return objections.length > 0 ? objections : undefined;
}

/** How long a tool's approvals last, if they expire. */
export function approvalTimeoutOf(tool: Tool, settings: Settings): number | undefined {
  const expires = tool.security?.approval === 'HUMAN_REQUIRED_WITH_TIMEOUT';
  return expires ? (tool.options.approvalTimeoutMs ?? settings.approvalTimeoutMs) : undefined;
}

/** A call's facts, and what it would take from the store. */
interface Gathered {
  readonly facts: CallFacts;
  readonly effect: EffectKey | undefined;
  /** Its effect key is taken, so it will get another call's result. */
  readonly sharesEffect?: boolean;
  readonly shares: readonly Share[];
  /** The shares that count against the later calls of its batch. */
  readonly counted: readonly LimitShare[];
}

/** Asks the tool's hooks and the store. What it finds about limits is a forecast: only a commit takes a share. */
export async function gatherFacts(
  run: LeasedRun,
  { call, tool, input, pinned }: PreparedCall,
  policy: GateDecision,
  tally: BatchTally,
): Promise<Gathered> {
  const { store, keyring, settings } = run.context;
  const approvalTimeoutMs = approvalTimeoutOf(tool, settings);
  const anonymous = !run.principal || undefined;
  const known: CallFacts = {
    tool: factsOf(tool),
    pinned,
    policy,
    approvalTimeoutMs,
    anonymous,
    edited: call.edit && true,
    nested: run.parent && true,
    objections: objectionsTo(run, call, tool),
  };
  // A retry already holds its effect key and its shares.
  const intent = writeOf(call)?.intent;
  const held = { facts: known, effect: intent?.effect, shares: intent?.shares ?? [], counted: [] };
  if (intent || policy.type === 'DENY') return held;

  let effect: EffectKey | undefined;
  let own: LimitShare[];
  try {
    const counting = {
      tool,
      principal: run.principal,
      attributes: run.state.start.attributes,
      input,
      pinned,
    };
    effect = effectKeyOf(counting, keyring);
    own = sharesOf(counting, keyring, run.journal.now());
  } catch (error) {
    return { ...held, facts: { ...known, policy: denialFor(run, tool, error) } };
  }

  const earlier = effect && (await store.findEffect(effect.key));
  if (earlier?.done && earlier.fingerprint !== effect?.fingerprint)
    return { ...held, facts: { ...known, effectConflict: true } as const };

  // A call whose effect key is taken makes no new effect, so no limit stands in its way.
  const isTaken = earlier !== undefined || (effect && tally.effectKeys.has(effect.key));
  const counted = isTaken && tally.fullLimits.length === 0 ? [] : own;
  const exceeded: LimitShare[] = [];
  for (const each of counted) {
    const { key, since } = each.share;
    const taken = await store.sumShares(key, since, run.state.idempotencyKey(call));
    if (tally.exceeds(each.share, taken)) exceeded.push(each);
  }
  const exceededLimits = exceeded.map(({ limit: { name, beyond } }) => ({ name, beyond }));
  // If a call that passes a limit runs at all, people have approved that.
  const shares = own.map((each) => ({
    ...each.share,
    ...(exceeded.includes(each) && { max: null }),
  }));
  let facts: CallFacts = exceeded.length > 0 ? { ...known, exceededLimits } : known;
  if (earlier) facts = { ...facts, effectTaken: true };
  return { facts, effect, sharesEffect: isTaken, shares, counted };
}

export function denialFor(run: LeasedRun, tool: Tool, cause: unknown): Denial {
  if (cause instanceof CallDenied) return deny(cause.reasonCode);
  run.reportError(tool, cause);
  return { ...deny('tool-hook-failed'), cause };
}
