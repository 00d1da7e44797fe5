import type { EvidenceFact } from '../../contracts/evidence-record.js';
import { deny } from '../../contracts/reason-codes.js';
import type { Share } from '../../contracts/store-records.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import { decideCall, type CallDecision, type CallFacts } from '../../policy/decide-call.js';
import { CallDenied, effectKeyOf, sharesOf } from '../../policy/limits.js';
import type { EffectKey, LimitShare } from '../../policy/limits.js';
import { matchesPinned, samePinnedCall } from '../../policy/pinned-call.js';
import type { Denial, GateDecision } from '../../policy/policy-guard.js';
import type { Requirement } from '../../policy/requirement.js';
import { TIMED_OUT, within } from '../../shared/time.js';
import { canonical } from '../../shared/values/canonical.js';
import { ifGiven } from '../../state/approval-state.js';
import { writeOf, type Call } from '../../state/call-state.js';
import { aboutCall } from '../../state/describe.js';
import type { LeasedRun } from '../leased-run.js';
import { prepareCall, type PreparedCall } from './prepare-call.js';
import { asTool } from './tool-context.js';

export const EXECUTION = 'BEFORE_TOOL_EXECUTION';
const MAX_SUMMARY_LENGTH = 2000;
/** How often a call is put to people again because its input changed, before it is denied. */
const MAX_CHANGES = 2;
const CHANGED = 'The input or the tool has changed since this call was last approved.';

/** A call that may run now, with what it takes from the store when it starts. */
export interface ClearedCall extends Omit<PreparedCall, 'type'> {
  readonly type: 'run';
  /** People approved exactly this call. */
  readonly approved: boolean;
  readonly effect?: EffectKey;
  readonly shares: readonly Share[];
}

/** A call to put to people. */
export interface AskedCall extends Omit<PreparedCall, 'type'> {
  readonly type: 'ask';
  readonly requirement: Requirement;
  readonly summary: string | undefined;
}

/** A `CallDecision`, with all that is needed to act on it. */
export type ReviewedCall =
  | ClearedCall
  | AskedCall
  | { readonly type: 'refuse'; readonly call: Call; readonly message: string }
  | { readonly type: 'deny'; readonly call: Call; readonly tool: Tool; readonly denial: Denial };

/** What the calls of a batch that were reviewed before this one would take, if they ran. */
export class BatchTally {
  readonly effectKeys = new Set<string>();
  readonly amounts = new Map<string, number>();

  /** `fullLimits` are those of which the store has just refused a share. */
  constructor(readonly fullLimits: readonly string[] = []) {
    for (const key of fullLimits) this.amounts.set(key, Infinity);
  }

  add(shares: readonly LimitShare[], effect: EffectKey | undefined): void {
    if (effect) this.effectKeys.add(effect.key);
    for (const { share } of shares)
      this.amounts.set(share.key, (this.amounts.get(share.key) ?? 0) + share.amount);
  }
}

/** The tool that a call names, if the model was allowed to call it in that reply. */
export function offeredTool(run: LeasedRun, call: Call): Tool | undefined {
  const { exposed = [] } = run.state;
  const tool = run.toolOf(call);
  if (!tool || !exposed.includes(tool.name)) return undefined;
  // Some servers ignore tool choice, so it is enforced here.
  const choice = run.operation.options.toolChoice;
  const isForced = typeof choice === 'object' && call.step === 1 && exposed.includes(choice.tool);
  return choice === 'none' || (isForced && choice.tool !== tool.name) ? undefined : tool;
}

/** Notes a call to a tool that the model was not shown. What it is told hides whether that exists. */
export function refuseUnoffered(run: LeasedRun, call: Call): string {
  // A made-up name is the model's text, which evidence does not hold.
  const known = run.toolOf(call) ?? run.context.registry.tools.get(call.name);
  const about = { toolName: known?.name, call: call.index };
  run.noteDecision(EXECUTION, deny('tool-not-offered'), about);
  const name = JSON.stringify(call.name.slice(0, 80));
  return `The tool ${name} is not available. Use only the tools offered.`;
}

/** The part of an evidence record that is about one exact call. */
export function aboutPinned(
  { journal }: LeasedRun,
  { call, tool, pinned }: Omit<PreparedCall, 'type'>,
): Partial<EvidenceFact> {
  const digests = () => ({ inputDigest: journal.digest(canonical(pinned.input)) });
  return aboutCall(factsOf(tool), call.index, digests);
}

/** Gathers a call's facts, has `decideCall` decide it, and records both. Nothing runs yet. */
export async function reviewCall(
  run: LeasedRun,
  call: Call,
  tally: BatchTally,
): Promise<ReviewedCall> {
  const declined = whyDeclined(call);
  if (declined) return { type: 'refuse', call, message: declined };
  const tool = offeredTool(run, call);
  if (!tool) return { type: 'refuse', call, message: refuseUnoffered(run, call) };

  const prepared = await prepareCall(run, call, tool, { guards: true });
  if (prepared.type !== 'prepared') {
    const digests = () => ({ inputDigest: run.journal.digest(call.arguments) });
    const denial = prepared.type === 'deny' ? prepared.denial : deny('input-invalid');
    run.noteDecision(EXECUTION, denial, aboutCall(factsOf(tool), call.index, digests));
    return prepared.type === 'deny' ? { ...prepared, call, tool } : { ...prepared, call };
  }

  const about = aboutPinned(run, prepared);
  const policy = await run.askPolicy(EXECUTION, tool, { input: prepared.input });
  const { facts, effect, shares, counted } = await gatherFacts(run, prepared, policy, tally);
  const decision = decideCall(facts, ifGiven(call.approvals.at(-1)));
  recordDecision(run, call, facts, decision);

  switch (decision.type) {
    case 'deny':
      run.noteDecision(EXECUTION, decision.denial, about);
      return { ...decision, call, tool };
    case 'refuse':
      run.noteDecision(EXECUTION, deny(decision.reasonCode), about);
      return { type: 'refuse', call, message: decision.message };
    case 'ask': {
      const asked = await toRequest(run, prepared, decision.requirement).catch((error: unknown) => {
        const denial = denialFor(run, tool, error);
        run.noteDecision(EXECUTION, denial, about);
        return { type: 'deny', call, tool, denial } as const;
      });
      if (asked.type === 'deny') return asked;
      tally.add(counted, effect);
      const basis = facts.exceededLimits && { reasonCode: 'limit-exceeded' };
      run.noteDecision(EXECUTION, { type: 'REQUIRE_APPROVAL' }, { ...about, ...basis });
      return asked;
    }
    case 'run':
    case 'run-approved': {
      tally.add(counted, effect);
      const approved = decision.type === 'run-approved';
      const basis = approved && { reasonCode: 'approved', approvalId: decision.approvalId };
      run.noteDecision(EXECUTION, { type: 'ALLOW' }, { ...about, ...basis });
      return { ...prepared, type: 'run', approved, effect, shares };
    }
  }
}

/** What the model is told of a call that people did not approve. */
function whyDeclined({ approvals }: Call): string | undefined {
  const approval = approvals.at(-1);
  if (approval?.status === 'expired')
    return 'Nobody approved this call in time, so it did not run.';
  if (approval?.status !== 'rejected') return undefined;
  const reason = approval.votes.at(-1)?.note;
  return `A reviewer rejected this call, so it did not run.${reason ? ` Reason: ${reason}` : ''}`;
}

/** Asks the tool's hooks and the store. What it finds about limits is a forecast: only a commit takes a share. */
async function gatherFacts(
  run: LeasedRun,
  { call, tool, input, pinned }: PreparedCall,
  policy: GateDecision,
  tally: BatchTally,
) {
  const { store, keyring, settings } = run.context;
  const expires = tool.security?.approval === 'HUMAN_REQUIRED_WITH_TIMEOUT';
  const approvalTimeoutMs = expires
    ? (tool.options.approvalTimeoutMs ?? settings.approvalTimeoutMs)
    : undefined;
  const known: CallFacts = { tool: factsOf(tool), pinned, policy, approvalTimeoutMs };
  // A retry already holds its effect key and its shares.
  const intent = writeOf(call)?.intent;
  const held = { facts: known, effect: intent?.effect, shares: intent?.shares ?? [], counted: [] };
  if (intent || policy.type === 'DENY') return held;

  let effect: EffectKey | undefined;
  let own: LimitShare[];
  try {
    const counting = { tool, principal: run.principal, input, pinned };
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
    const { key, since, amount, max } = each.share;
    const taken = await store.sumShares(key, since, run.state.idempotencyKey(call));
    if (taken + (tally.amounts.get(key) ?? 0) + amount > (max ?? Infinity)) exceeded.push(each);
  }
  const exceededLimits = exceeded.map(({ limit: { name, beyond } }) => ({ name, beyond }));
  // If a call that passes a limit runs at all, people have approved that.
  const shares = own.map((each) => ({
    ...each.share,
    ...(exceeded.includes(each) && { max: null }),
  }));
  const facts: CallFacts = exceeded.length > 0 ? { ...known, exceededLimits } : known;
  return { facts, effect, shares, counted };
}

function recordDecision(
  { journal }: LeasedRun,
  call: Call,
  { policy, pinned, ...rest }: CallFacts,
  { type: decision }: CallDecision,
): void {
  const { definition, input } = pinned;
  const facts = {
    ...rest,
    policy: 'cause' in policy ? { ...policy, cause: undefined } : policy,
    pinned: JSON.stringify(input) === call.arguments ? { definition } : { definition, input },
  };
  journal.append({ type: 'decided', call: call.index, at: journal.now(), decision, facts });
}

function denialFor(run: LeasedRun, tool: Tool, cause: unknown): Denial {
  if (cause instanceof CallDenied) return deny(cause.reasonCode);
  run.reportError(tool, cause);
  return { ...deny('tool-hook-failed'), cause };
}

/** What to put to people. Throws if the call could never run as they would see it. */
async function toRequest(
  run: LeasedRun,
  prepared: PreparedCall,
  requirement: Requirement,
): Promise<AskedCall> {
  const { call, input, pinned } = prepared;
  const summary = await summarize(run, prepared);
  if (!matchesPinned(input, pinned.input)) throw new CallDenied('input-changed');

  const asked = call.approvals.map(({ request }) => request.pinned);
  const differsFromLast = (next: typeof pinned, position: number) => {
    const last = asked[position - 1];
    return last !== undefined && !samePinnedCall(last, next);
  };
  if (asked.filter(differsFromLast).length >= MAX_CHANGES || !(await isRepeatable(run, prepared)))
    throw new CallDenied('input-not-repeatable');

  const reasons = [
    ...(differsFromLast(pinned, asked.length) ? [CHANGED] : []),
    ...requirement.reasons,
  ];
  return { ...prepared, type: 'ask', requirement: { ...requirement, reasons }, summary };
}

async function summarize(run: LeasedRun, { tool, input }: PreparedCall) {
  if (!tool.options.summary) return undefined;
  const summarizing = asTool(run.principal, tool, () => tool.options.summary?.(input));
  const summary = await within(tool.timeoutMs, summarizing);
  if (summary === TIMED_OUT) throw new DOMException('summary() did not answer.', 'TimeoutError');
  const text = String(summary);
  return text.length > MAX_SUMMARY_LENGTH ? `${text.slice(0, MAX_SUMMARY_LENGTH)}… [cut]` : text;
}

/** Whether a resume could arrive at this input again. If not, no approval would ever cover it. */
async function isRepeatable(run: LeasedRun, { call, tool, binding, pinned }: PreparedCall) {
  // A guard can change the input too, so what it did would be missed without it.
  const guards =
    binding.transform !== undefined ||
    canonical(pinned.parsed ?? pinned.input) !== canonical(pinned.input);
  const again = await prepareCall(run, call, tool, { guards, earlier: pinned });
  return again.type !== 'prepared' || samePinnedCall(again.pinned, pinned);
}
