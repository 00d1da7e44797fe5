import { deny } from '../../contracts/reason-codes.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import { actsOutside } from '../../policy/authority.js';
import { decideCall, type CallFacts } from '../../policy/decide-call.js';
import {
  CallDenied,
  effectKeyOf,
  sharesOf,
  type EffectKey,
  type LimitShare,
} from '../../policy/limits.js';
import type { PinnedCall } from '../../policy/pinned-call.js';
import { repeatKeyOf } from '../../policy/repeats.js';
import {
  approvalTimeoutOf,
  objectionsTo,
  type BatchTally,
} from '../../runner/calls/gather-facts.js';
import { EXECUTION } from '../../runner/calls/review-call.js';
import { snapshot } from '../../shared/values/snapshot.js';
import { givenFor } from '../../state/approval-state.js';
import type { Call } from '../../state/call-state.js';
import { isoTime } from '../../state/describe.js';
import { parseIdempotencyKey } from '../../state/run-state.js';
import type { ReplayContext } from './context.js';
import { mayBeFuller } from './limit-use.js';
import type { UndecidableReason } from './report.js';
import type { RewoundRun } from './rewound-run.js';
import { rebuildInput, type StoredInput } from './stored-input.js';
import { isRefusal, REPEATED, verdictOf, type Verdict } from './verdict.js';

/** A call as it is put to the candidate. */
export interface Case {
  readonly call: Call;
  readonly tool: Tool;
  readonly at: number;
  /** What the journal has of it, if anything. */
  readonly stored?: CallFacts;
  readonly pinned?: PinnedCall;
  /** Release 0.1 decided it, which knew nothing of repeats or of tracing. */
  readonly isOld: boolean;
}

/** What a call takes if it runs. */
export interface Use {
  readonly shares: readonly LimitShare[];
  readonly effect?: EffectKey;
}

export interface Judgement extends Use {
  readonly verdict: Verdict;
  readonly repeatKey?: string;
}

const NO_USE: Use = { shares: [] };

/** Has `decideCall` decide a stored call again, with the candidate's word in place of policy's. */
export async function judgeCall(
  context: ReplayContext,
  run: RewoundRun,
  given: Case,
  tally: BatchTally,
): Promise<Judgement | UndecidableReason> {
  const { call, tool, stored } = given;
  const { settings, keyring } = context;
  const input = await inputFor(context, run, given);
  if (!input) return 'facts-not-stored';
  if (input === 'invalid')
    return { verdict: { decision: 'DENY', reasonCode: 'input-invalid' }, ...NO_USE };

  const policy = await run.ask(EXECUTION, tool, { input: input.value }, call);
  if (!policy) return 'history-gone';
  const isNew = !stored && !given.isOld;
  // Where its values came from was never worked out.
  if (
    isNew &&
    policy.type !== 'DENY' &&
    run.state.sawUntrustedBefore(call.step) &&
    actsOutside(tool)
  )
    return 'facts-not-stored';

  const pinned = given.pinned ?? {
    definition: tool.definition(),
    input: snapshot(input.value) ?? null,
  };
  const countsRepeats = tool.writes && tool.options.repeats !== 'allow';
  const repeatKey =
    isNew && countsRepeats
      ? repeatKeyOf(tool, run.principal, pinned.input, keyring)
      : stored?.repeatKey;
  let facts: CallFacts = {
    anonymous: !run.principal || undefined,
    nested: run.state.start.parent && true,
    objections: given.isOld ? undefined : objectionsTo(run, call, tool),
    ...stored,
    tool: factsOf(tool),
    pinned,
    policy,
    approvalTimeoutMs: approvalTimeoutOf(tool, settings),
    untraced: stored?.untraced && { ...stored.untraced, response: tool.options.untraced },
    exceededLimits: undefined,
  };

  let use = NO_USE;
  let isTaken = false;
  let isUncertain = false;
  try {
    use = useOf(context, run, { ...given, pinned }, input.value);
  } catch (error) {
    if (policy.type !== 'DENY') facts = { ...facts, policy: hookDenial(context, error) };
  }
  if (facts.policy.type !== 'DENY') {
    const { ledger } = context;
    const isMade = use.effect && ledger.effects.get(use.effect.key, given.at);
    isTaken =
      use.effect !== undefined &&
      (tally.effectKeys.has(use.effect.key) || (isMade ?? wasTaken(run, given)));
    if (isTaken) use = { ...use, shares: [] };
    const exceeded = use.shares.filter(({ share }) =>
      tally.exceeds(share, ledger.taken(share.key, share.since, given.at)),
    );
    isUncertain = use.shares.some(
      (each) =>
        !exceeded.includes(each) && mayBeFuller(context, tool, each, run.principal, given.at),
    );
    facts = {
      ...facts,
      effectConflict: isMade === false ? undefined : facts.effectConflict,
      exceededLimits: exceeded.map(({ limit: { name, beyond } }) => ({ name, beyond })),
    };
  }
  if (input.isDoubtful) return 'input-not-rebuilt';

  const repeats = isTaken || !countsRepeats ? [] : repeatsOf(context, given, repeatKey);
  if (repeats.some((holder) => parseIdempotencyKey(holder).runId === run.state.id))
    return { verdict: REPEATED, ...NO_USE };
  const repeatOf =
    repeats[0] === undefined ? undefined : (facts.repeatOf ?? earlierWrite(repeats[0], given.at));
  const verdict = verdictOf(decideCall({ ...facts, repeats, repeatOf }, givenFor(call.approvals)));
  if (!isRefusal(verdict)) tally.add(use.shares, use.effect);
  return isUncertain && !isRefusal(verdict) ? 'limit-use-unknown' : { verdict, repeatKey, ...use };
}

/** Parsing is most of the work, and allowlists alone never look at an input. */
function inputFor(context: ReplayContext, run: RewoundRun, { call, tool, pinned }: Case) {
  const isRead =
    context.guard.readsHistory ||
    context.limitsOf(tool).length > 0 ||
    tool.options.effectKey !== undefined;
  if (!isRead && pinned?.definition === tool.definition())
    return { value: pinned.input, isDoubtful: false } satisfies StoredInput;
  return rebuildInput({ settings: context.settings, principal: run.principal }, call, tool, pinned);
}

/** Asks the tool's hooks, which may throw. */
export function useOf(
  { keyring, limitsOf }: ReplayContext,
  { principal, state }: RewoundRun,
  { tool, pinned, at }: { tool: Tool; pinned: PinnedCall; at: number },
  input: unknown,
): Use {
  const counted = { tool, principal, attributes: state.start.attributes, input, pinned };
  const effect = effectKeyOf(counted, keyring);
  return { effect, shares: sharesOf(counted, keyring, at, limitsOf(tool)) };
}

function hookDenial({ reportError }: ReplayContext, error: unknown) {
  if (error instanceof CallDenied) return deny(error.reasonCode);
  reportError('tool-hook-failed', error);
  return deny('tool-hook-failed');
}

/** Whether another call had this effect key at the time. What came of this one shows it, if it ran. */
function wasTaken(run: RewoundRun, { call, stored }: Case): boolean {
  const kinds = run.calls.of(call.index).map(({ type }) => type);
  return !kinds.includes('intent') && (kinds.includes('outcome') || stored?.effectTaken === true);
}

/** The writes that a call would repeat: those that it did, unless they would not be made, and new ones. */
function repeatsOf({ ledger }: ReplayContext, { stored, at, call }: Case, key: string | undefined) {
  const real = (stored?.repeats ?? []).filter((holder) => !ledger.unmade.get(holder, at));
  const isFirstAsked = call.approvals.length === 0;
  const extra = key !== undefined && isFirstAsked ? ledger.extra.get(key, at) : undefined;
  return extra === undefined ? real : [...real, extra];
}

function earlierWrite(idempotencyKey: string, at: number) {
  const { runId: workflowRunId } = parseIdempotencyKey(idempotencyKey);
  return { workflowRunId, idempotencyKey, requestedAt: isoTime(at), status: 'done' } as const;
}
