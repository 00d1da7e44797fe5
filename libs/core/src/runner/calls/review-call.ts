import type { EvidenceFact } from '../../contracts/evidence-record.js';
import { deny, type ReasonCode } from '../../contracts/reason-codes.js';
import type { Share } from '../../contracts/store-records.js';
import { factsOf, type Tool } from '../../declare/tool.js';
import { isExposed, toolCalled } from '../../declare/toolset.js';
import { actsOutside } from '../../policy/authority.js';
import { decideCall, type CallDecision, type CallFacts } from '../../policy/decide-call.js';
import type { EffectKey } from '../../policy/limits.js';
import { shownInput, type PinnedCall } from '../../policy/pinned-call.js';
import type { Denial } from '../../policy/policy-guard.js';
import type { ResultTrust } from '../../policy/provenance.js';
import { refuseRepeat, type Place } from '../../policy/repeats.js';
import type { EarlierWrite } from '../../shared/errors/toolgate-exception.js';
import { sameJson } from '../../shared/values/canonical.js';
import { givenFor } from '../../state/approval-state.js';
import { writeOf, type Call } from '../../state/call-state.js';
import { aboutCall } from '../../state/describe.js';
import type { LeasedRun } from '../leased-run.js';
import {
  countsRepeats,
  NO_REPEATS,
  repeatInRun,
  repeatsElsewhere,
  wasWithdrawn,
  withReplacedWrites,
} from './find-repeats.js';
import { identifyCall, prepareCall, type PreparedCall, type Unprepared } from './prepare-call.js';
import { tracerOf } from './tracer.js';
import { toRequest, type CallRequest } from './call-request.js';
import { denialFor, gatherFacts, type BatchTally } from './gather-facts.js';

export const EXECUTION = 'BEFORE_TOOL_EXECUTION';
const WITHDRAWN = 'The user withdrew this call, so it did not run. Do not make it again.';

/** A call that may run now, with what it takes from the store when it starts. */
export interface ClearedCall extends Omit<PreparedCall, 'type'> {
  readonly type: 'run';
  /** A person said yes to exactly this call. */
  readonly approved: boolean;
  /** The place among identical writes that it has yet to take. */
  readonly place?: Place;
  readonly effect?: EffectKey;
  readonly shares: readonly Share[];
}

/** A call to put to people. */
export interface AskedCall extends Omit<PreparedCall, 'type'> {
  readonly type: 'ask';
  readonly request: CallRequest;
  readonly place?: Place;
}

/** A `CallDecision`, with all that is needed to act on it. */
export type ReviewedCall =
  | ClearedCall
  | AskedCall
  | { readonly type: 'repeat'; readonly call: Call; readonly of: number }
  | {
      readonly type: 'refuse';
      readonly call: Call;
      readonly message: string;
      readonly reasonCode: ReasonCode | 'declined';
      readonly repeatOf?: EarlierWrite;
      /** Present if the words are those of the tool's own code. */
      readonly trust?: ResultTrust;
    }
  | { readonly type: 'deny'; readonly call: Call; readonly tool: Tool; readonly denial: Denial };

/** The tool that a call names, if the model was allowed to call it in that reply. */
export function offeredTool(
  run: Pick<LeasedRun, 'state' | 'operation'>,
  call: Call,
  exposed = run.state.exposed,
): Tool | undefined {
  const tool = toolCalled(run.operation, call.name);
  if (!isExposed(tool, exposed)) return undefined;
  // Some servers ignore tool choice, so it is enforced here.
  const choice = run.operation.options.toolChoice;
  const isForced =
    typeof choice === 'object' &&
    call.step === 1 &&
    isExposed(run.operation.tools.get(choice.tool), exposed);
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

/** A write's decision and each of its intents have the same digest. */
const inputDigests = new WeakMap<PinnedCall, string>();

/** The part of an evidence record that is about one exact call. */
export function aboutPinned(
  { journal }: LeasedRun,
  { call, tool, pinned }: Omit<PreparedCall, 'type'>,
): Partial<EvidenceFact> {
  const digests = () => {
    const inputDigest =
      inputDigests.get(pinned) ?? journal.inputDigest(call.index, shownInput(pinned));
    if (tool.writes) inputDigests.set(pinned, inputDigest);
    return { inputDigest };
  };
  return aboutCall(factsOf(tool), call.index, digests);
}

/** Gathers a call's facts, has `decideCall` decide it, and records both. Nothing runs yet. */
export async function reviewCall(
  run: LeasedRun,
  call: Call,
  tally: BatchTally,
): Promise<ReviewedCall> {
  const declined = whyDeclined(call);
  if (declined) return { type: 'refuse', call, message: declined, reasonCode: 'declined' };
  const tool = offeredTool(run, call);
  if (!tool)
    return {
      type: 'refuse',
      call,
      message: refuseUnoffered(run, call),
      reasonCode: 'tool-not-offered',
    };

  // A retry is the write that it has always been.
  const isCounted = countsRepeats(run, tool) && !writeOf(call);
  const parsed = isCounted ? await identifyCall(run, call, tool) : undefined;
  if (parsed && parsed.type !== 'parsed') return unprepared(run, call, tool, parsed);
  const repeatKey = parsed?.repeatKey;
  const found = repeatKey ? await findRepeats(run, call, tool, repeatKey) : NO_REPEATS;
  if ('type' in found) return found;

  const prepared = await prepareCall(run, call, tool, { guards: true, parsed });
  if (prepared.type !== 'prepared') return unprepared(run, call, tool, prepared);
  const policy = await run.askPolicy(EXECUTION, tool, { input: prepared.input }, call);
  const gathered = await gatherFacts(run, prepared, policy, tally);
  const { effect, shares, counted } = gathered;
  // A free effect key, as one made of a generated value always is, excuses no repeat.
  const isFree = effect && !gathered.sharesEffect && !call.edit;
  const twin = isFree && repeatKey && repeatInRun(run, call, repeatKey);
  if (twin) return { type: 'repeat', call, of: twin.index };
  const untraced = untracedIn(run, call, tool);
  // An effect key goes first: a call that will get the first result makes no second write.
  const { holders: repeats, first: repeatOf } =
    gathered.sharesEffect || writeOf(call) ? NO_REPEATS : withReplacedWrites(run, tool, found);
  // V8 is slow to add fields to an object that began as a spread, so the spreads come last.
  const facts: CallFacts = {
    repeatKey,
    untraced: untraced?.fact,
    ...gathered.facts,
    ...(repeatOf && { repeats, repeatOf }),
  };
  const decision = decideCall(facts, givenFor(call.approvals));
  recordDecision(run, call, facts, decision);

  const { place } = found;
  const about = {
    repeatOf: repeatOf?.idempotencyKey,
    ...aboutPinned(run, prepared),
    ...untraced?.source,
  };
  switch (decision.type) {
    case 'deny':
      run.noteDecision(EXECUTION, decision.denial, about);
      return { ...decision, call, tool };
    case 'refuse':
      run.noteDecision(EXECUTION, deny(decision.reasonCode), about);
      return { ...decision, call };
    case 'confirm':
    case 'ask': {
      let request: CallRequest;
      try {
        request = await toRequest(run, prepared, facts, decision);
      } catch (error) {
        const denial = denialFor(run, tool, error);
        run.noteDecision(EXECUTION, denial, about);
        return { type: 'deny', call, tool, denial };
      }
      tally.add(counted, effect);
      const isApproval = decision.type === 'ask';
      const usual = isApproval ? facts.exceededLimits && 'limit-exceeded' : repeatOf && 'repeat';
      const reasonCode = usual ?? untraced?.fact.reasonCode;
      const type = isApproval ? 'REQUIRE_APPROVAL' : 'REQUIRE_CONFIRMATION';
      run.noteDecision(EXECUTION, { type }, { ...about, ...(reasonCode && { reasonCode }) });
      return { ...prepared, type: 'ask', request, place };
    }
    case 'run':
    case 'run-approved': {
      tally.add(counted, effect);
      const [reasonCode, approvalId] =
        decision.type === 'run'
          ? ['confirmed', decision.confirmationId]
          : ['approved', decision.approvalId];
      const basis = approvalId && { reasonCode, approvalId };
      run.noteDecision(EXECUTION, { type: 'ALLOW' }, basis ? { ...about, ...basis } : about);
      const { binding, input, pinned } = prepared;
      const approved = Boolean(basis);
      return { type: 'run', call, tool, binding, input, pinned, approved, effect, shares, place };
    }
  }
}

/** Whether untrusted text may have chosen a call's target, and the result in which that stands. */
function untracedIn(run: LeasedRun, call: Call, tool: Tool) {
  const { state } = run;
  if (!state.sawUntrustedBefore(call.step) || !actsOutside(tool) || writeOf(call)) return undefined;
  const { authority, untraced: response } = tool.options;
  const tracer = tracerOf(run);
  if (authority && !tracer.isSteered(call, tool)) return undefined;

  const origin = tracer
    .explain(call, tool)
    ?.find((each) => !each.traced && each.origin.from === 'result')?.origin;
  const sourceRunId = origin?.workflowRunId === state.id ? undefined : origin?.workflowRunId;
  const reasonCode = authority ? 'untraced' : 'authority-undeclared';
  return {
    fact: { reasonCode, response },
    source: { sourceCall: origin?.call, sourceRunId },
  } as const;
}

function unprepared(run: LeasedRun, call: Call, tool: Tool, why: Unprepared): ReviewedCall {
  const digests = () => ({ inputDigest: run.journal.inputDigest(call.index, call.arguments) });
  const denial = why.type === 'deny' ? why.denial : deny('input-invalid');
  run.noteDecision(EXECUTION, denial, aboutCall(factsOf(tool), call.index, digests));
  return why.type === 'deny'
    ? { ...why, call, tool }
    : {
        ...why,
        call,
        reasonCode: 'input-invalid',
        trust: why.isOwn && tracerOf(run).trustOf(call, tool),
      };
}

/**
 * Finds what a call repeats. One that is sure not to run is dealt with here, before guards and
 * rules, which might well refuse it only because the first call has been made.
 */
async function findRepeats(run: LeasedRun, call: Call, tool: Tool, key: string) {
  const refuse = (code: 'withdrawn' | 'repeat', message: string, repeatOf?: EarlierWrite) => {
    const about = { ...aboutCall(factsOf(tool), call.index), repeatOf: repeatOf?.idempotencyKey };
    run.noteDecision(EXECUTION, deny(code), about);
    return { type: 'refuse', call, message, reasonCode: code, repeatOf } as const;
  };
  const first = !tool.options.effectKey && !call.edit && repeatInRun(run, call, key);
  if (first) return { type: 'repeat', call, of: first.index } as const;
  if (wasWithdrawn(run, key)) return refuse('withdrawn', WITHDRAWN);

  const found = await repeatsElsewhere(run, call, tool, key);
  const isPoll = run.state.start.direct?.polled;
  return isPoll && found.first ? refuse('repeat', refuseRepeat(found.first), found.first) : found;
}

/** What the model is told of a call that people did not approve. */
function whyDeclined({ approvals }: Call): string | undefined {
  const approval = approvals.at(-1);
  if (approval?.status === 'withdrawn') return WITHDRAWN;
  if (approval?.status === 'expired')
    return 'Nobody approved this call in time, so it did not run.';
  if (approval?.status !== 'rejected') return undefined;
  const reason = approval.votes.at(-1)?.note;
  return `A reviewer rejected this call, so it did not run.${reason ? ` Reason: ${reason}` : ''}`;
}

function recordDecision(
  { journal }: LeasedRun,
  call: Call,
  given: CallFacts,
  { type: decision }: CallDecision,
): void {
  const { policy } = given;
  const { definition, input, shown } = given.pinned;
  const hidesFields = shown !== undefined && !sameJson(shown, input);
  const facts = {
    ...given,
    policy: 'cause' in policy ? { ...policy, cause: undefined } : policy,
    pinned:
      JSON.stringify(input) === call.arguments
        ? { definition }
        : { definition, input, shown: hidesFields ? shown : undefined },
  };
  journal.append({ type: 'decided', call: call.index, at: journal.now(), decision, facts });
}
