import type { ApprovalRequirement, DenyDecision } from '../contracts/policy-decision.js';
import { deny, type ReasonCode } from '../contracts/reason-codes.js';
import type { ToolLimit } from '../declare/tool-options.js';
import { approvePermissionOf, type ToolFacts } from '../declare/tool.js';
import type { EarlierWrite } from '../shared/errors/toolgate-exception.js';
import { samePinnedCall, type PinnedCall } from './pinned-call.js';
import { withPerson, type GateDecision } from './policy-guard.js';
import { refuseRepeat } from './repeats.js';
import { mergeRequirements, satisfies, type Requirement } from './requirement.js';

/** What the runner has found out about a valid call. It is all JSON, and goes into the journal. */
export interface CallFacts {
  readonly tool: ToolFacts;
  readonly pinned: PinnedCall;
  /** What the caller's permissions, the engine and the rules said at `BEFORE_TOOL_EXECUTION`. */
  readonly policy: GateDecision;
  /** The tool's approvals expire after this long. */
  readonly approvalTimeoutMs?: number;
  /** Its effect key was used up by another requester, or with another input. */
  readonly effectConflict?: true;
  /** The store had its effect key already. Only a replay reads this, since the store cannot say since when. */
  readonly effectTaken?: true;
  /** What identical calls have in common, if they are looked for. */
  readonly repeatKey?: string;
  /** The idempotency keys of the writes of other runs that it repeats. */
  readonly repeats?: readonly string[];
  /** The first of them. */
  readonly repeatOf?: EarlierWrite;
  /** Untrusted text may have chosen its target, and what its tool wants done about that, if it says. */
  readonly untraced?: {
    readonly reasonCode: 'untraced' | 'authority-undeclared';
    readonly response?: 'approve' | 'confirm' | 'deny';
  };
  /** An approver has changed it. */
  readonly edited?: true;
  /** What those who rejected or changed a call of its tool in this run needed. They are asked again. */
  readonly objections?: readonly ApprovalRequirement[];
  /** The run is inside another run's tool, so it cannot wait for anyone. */
  readonly nested?: true;
  /** The run has no requester who could confirm. */
  readonly anonymous?: true;
  /** The limits that it would pass. */
  readonly exceededLimits?: readonly Pick<ToolLimit<unknown>, 'name' | 'beyond'>[];
}

/** An approval or a confirmation that was given, and how long that took. */
export interface GivenApproval {
  readonly request: Requirement & {
    readonly id: string;
    readonly pinned: PinnedCall;
    /** The repeats that the requester knew of. */
    readonly repeats?: readonly string[];
  };
  readonly waitedMs: number;
}

/** What becomes of a call. */
export type CallDecision =
  /** It may run, and needs no approval. `confirmationId` is there if its requester confirmed it. */
  | { readonly type: 'run'; readonly confirmationId?: string }
  /** It may run, since people approved exactly this call. */
  | { readonly type: 'run-approved'; readonly approvalId: string }
  /** It waits for its requester. */
  | { readonly type: 'confirm'; readonly reasons: readonly string[] }
  /** It waits for approvers. */
  | { readonly type: 'ask'; readonly requirement: Requirement }
  /** It does not run, the model is told why, and the run goes on. */
  | { readonly type: 'refuse'; readonly reasonCode: ReasonCode; readonly message: string }
  /** Policy forbids it. That ends the run, unless the operation continues past denials. */
  | { readonly type: 'deny'; readonly denial: DenyDecision };

const UNTRACED =
  'The assistant has read text from someone else, which may have chosen whom or what this call acts on.';

export const EFFECT_CONFLICT =
  'Conflict: this effect was already requested by someone else or with other arguments, so this call did not run.';

/** Decides a call. It is pure, so the same facts from a journal give the same decision again. */
export function decideCall(
  given: CallFacts,
  { approval, confirmation }: { approval?: GivenApproval; confirmation?: GivenApproval },
): CallDecision {
  // People who approved exactly this call have chosen its target, whatever has been declared since.
  const isVouchedFor = approval && samePinnedCall(approval.request.pinned, given.pinned);
  const untraced = isVouchedFor ? undefined : given.untraced;
  const facts = untraced ? { ...given, policy: withUntraced(given, untraced) } : given;
  const { policy, exceededLimits = [] } = facts;
  if (policy.type === 'DENY') return { type: 'deny', denial: policy };
  if (facts.effectConflict)
    return { type: 'refuse', reasonCode: 'effect-conflict', message: EFFECT_CONFLICT };
  if (exceededLimits.some(({ beyond = 'deny' }) => beyond === 'deny'))
    return { type: 'deny', denial: deny('limit-exceeded') };

  const needsPerson = policy.type.startsWith('REQUIRE') || exceededLimits.length > 0;
  if (facts.nested && needsPerson) return { type: 'deny', denial: deny('approval-not-possible') };

  const { repeats = [] } = facts;
  const asked = 'confirmation' in policy ? policy.confirmation : undefined;
  const known = new Set(confirmation?.request.repeats);
  const isConfirmed =
    confirmation !== undefined &&
    (facts.edited || samePinnedCall(confirmation.request.pinned, facts.pinned)) &&
    repeats.every((write) => known.has(write));
  // An approver who changes a call is answered first. The requester is asked afterwards, if need be.
  const isBeingEdited = facts.edited && !approval;
  if ((asked || repeats.length > 0) && !isConfirmed && !isBeingEdited) {
    if (!facts.anonymous) return { type: 'confirm', reasons: [...new Set(asked?.reasons)] };
    return facts.repeatOf
      ? { type: 'refuse', reasonCode: 'repeat', message: refuseRepeat(facts.repeatOf) }
      : { type: 'deny', denial: deny('confirmation-not-possible') };
  }

  const requirement = requirementOf(facts);
  const isApproved =
    isVouchedFor && (!requirement || satisfies(approval.request, approval.waitedMs, requirement));
  if (isApproved) return { type: 'run-approved', approvalId: approval.request.id };
  if (requirement) return { type: 'ask', requirement };
  return isConfirmed ? { type: 'run', confirmationId: confirmation.request.id } : { type: 'run' };
}

/** What policy said, tightened for a call whose target does not trace. */
function withUntraced(
  { policy, edited }: CallFacts,
  { reasonCode, response }: NonNullable<CallFacts['untraced']>,
): GateDecision {
  if (policy.type === 'DENY') return policy;
  if (response === 'deny') return deny(reasonCode);
  // A requester who is asked anyway sees where each value came from, so no approver is added.
  const asksRequester = response ? response === 'confirm' : policy.type === 'REQUIRE_CONFIRMATION';
  return withPerson(
    policy,
    asksRequester && !edited
      ? { type: 'REQUIRE_CONFIRMATION', reason: UNTRACED }
      : { type: 'REQUIRE_APPROVAL', requirement: { reason: UNTRACED } },
  );
}

function requirementOf(facts: CallFacts): Requirement | undefined {
  const { policy, exceededLimits = [], objections = [], approvalTimeoutMs } = facts;
  const fromPolicy = [
    ...(policy.type === 'REQUIRE_APPROVAL' ? policy.requirements : []),
    ...objections,
  ];
  if (fromPolicy.length === 0 && exceededLimits.length === 0) return undefined;

  const usual = approvePermissionOf(facts.tool);
  const fromLimits = exceededLimits.map(({ beyond }) => {
    const named = typeof beyond === 'object' ? beyond : {};
    return { ...named, permission: named.permission ?? usual };
  });
  return mergeRequirements(
    [...fromPolicy, ...fromLimits, { timeoutMs: approvalTimeoutMs }],
    usual,
    exceededLimits.map(({ name }) => name),
  );
}
