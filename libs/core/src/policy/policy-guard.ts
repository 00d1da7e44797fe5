import { isThenable, TIMED_OUT, within } from '../shared/time.js';
import { approvePermissionOf } from '../declare/tool.js';
import type { MaybePromise } from '../shared/types.js';
import type { EnforcementPoint, PolicyContext } from '../contracts/policy-context.js';
import {
  isRequirement,
  PolicyDecision,
  type ApprovalRequirement,
  type DenyDecision,
} from '../contracts/policy-decision.js';
import { GATES } from './gates.js';
import type { PolicyEngine } from './policy-engine.js';
import { deny } from '../contracts/reason-codes.js';
import type { PolicyRule, RuleContext } from './rule.js';

/** A denial, with what was thrown if a check failed to decide. */
export type Denial = DenyDecision & { readonly cause?: unknown };

/** The strictest of what the caller's permissions, the engine and the rules say. */
export type GateDecision =
  | Exclude<PolicyDecision, { type: 'DENY' | 'REQUIRE_APPROVAL' | 'REQUIRE_CONFIRMATION' }>
  | Denial
  | { readonly type: 'REQUIRE_CONFIRMATION'; readonly confirmation: Confirmation }
  | {
      readonly type: 'REQUIRE_APPROVAL';
      readonly requirements: readonly ApprovalRequirement[];
      /** Present if the requester has to confirm first. */
      readonly confirmation?: Confirmation;
    };

/** Why the requester is asked. */
interface Confirmation {
  readonly reasons: readonly string[];
}

export interface PolicyGuardOptions {
  readonly engine: PolicyEngine;
  readonly rules: readonly PolicyRule[];
  /** Recorded in all evidence. */
  readonly version: string;
  /** A run without a principal gets no tool that needs a permission. */
  readonly requirePrincipal: boolean;
  readonly timeoutMs: number;
  /** False for the default engine, which never looks at inputs or results. */
  readonly engineReadsData: boolean;
}

type Past = 'history' | 'sawUntrusted';

/** A context in which, unless it says otherwise, nothing has happened yet. */
type PolicyQuestion = Omit<PolicyContext, Past> & Partial<Pick<PolicyContext, Past>>;

type Decider = (context: PolicyContext) => MaybePromise<unknown>;

const ALLOW = PolicyDecision.Allow as GateDecision;
const REASON_CODE = /^[\w.:-]{1,64}$/;

/** Decides at every enforcement point. It never throws: whatever goes wrong is a denial. */
export class PolicyGuard {
  readonly version: string;
  /** Answers must be whole before they can be judged, so streams buffer. */
  readonly readsAnswers: boolean;
  /** Reinjection needs the input and the result as values. */
  readonly readsResults: boolean;

  /** The application's own code decides between a call's end and the next request. */
  readonly hasCodeAfterCall: boolean;
  /** The application's own code decides, and may look at `history`. */
  readonly readsHistory: boolean;

  private readonly deciders = new Map<EnforcementPoint, Decider[]>();

  constructor(private readonly options: PolicyGuardOptions) {
    const { engine, rules } = options;
    this.version = options.version;
    this.readsAnswers =
      engine.readsAnswers !== false || rules.some((rule) => rule.at === 'BEFORE_RESPONSE_RETURN');
    this.readsHistory = options.engineReadsData || rules.length > 0;
    this.readsResults =
      options.engineReadsData || rules.some((rule) => rule.at === 'BEFORE_TOOL_RESULT_REINJECTION');
    this.hasCodeAfterCall =
      this.readsResults || rules.some((rule) => rule.at === 'BEFORE_PROVIDER_INVOCATION');
  }

  /** Resolves at once, without a promise, when the engine and the rules are synchronous. */
  decide(question: PolicyQuestion): MaybePromise<GateDecision> {
    const isWhole = 'history' in question && 'sawUntrusted' in question;
    const context = isWhole
      ? (question as PolicyContext)
      : { history: [], sawUntrusted: false, ...question };
    const baseline = this.baseline(context);
    if (baseline.type === 'DENY') return baseline;
    return this.consult(this.decidersAt(context.enforcementPoint), context, baseline);
  }

  /** What holds whatever the engine says. */
  private baseline({ enforcementPoint, toolSecurity, principal }: PolicyContext): GateDecision {
    if (!toolSecurity) return ALLOW;
    if (principal) {
      if (!principal.permissions.includes(toolSecurity.permission)) {
        return deny('principal-lacks-permission');
      }
    } else if (this.options.requirePrincipal) {
      return deny('principal-missing');
    }
    if (GATES[enforcementPoint].person !== 'waits' || toolSecurity.approval === 'AUTO')
      return ALLOW;
    return toolSecurity.approval === 'CONFIRM'
      ? { type: 'REQUIRE_CONFIRMATION', confirmation: { reasons: [] } }
      : { type: 'REQUIRE_APPROVAL', requirements: [{}] };
  }

  private decidersAt(point: EnforcementPoint): Decider[] {
    let deciders = this.deciders.get(point);
    if (!deciders) {
      const { engine, rules } = this.options;
      const applicable = rules.filter((rule) => (rule.at ?? 'BEFORE_TOOL_EXECUTION') === point);
      deciders = [(context) => engine.evaluate(context), ...applicable.map(asDecider)];
      this.deciders.set(point, deciders);
    }
    return deciders;
  }

  private consult(
    deciders: Decider[],
    context: PolicyContext,
    decided: GateDecision,
  ): MaybePromise<GateDecision> {
    try {
      for (let index = 0; index < deciders.length && decided.type !== 'DENY'; index++) {
        // Each redaction builds on the one before, so that none undoes another.
        if (decided.type === 'REDACT') context = { ...context, result: decided.result };
        const answer = within(this.options.timeoutMs, deciders[index]!(context));
        if (isThenable(answer)) {
          const rest = deciders.slice(index + 1);
          return Promise.resolve(answer)
            .then((decision) => this.consult(rest, context, strictest(decided, decision, context)))
            .catch(failed);
        }
        decided = strictest(decided, answer, context);
      }
      return decided;
    } catch (error) {
      return failed(error);
    }
  }
}

function failed(cause: unknown): GateDecision {
  return { ...deny('policy-error'), cause };
}

function asDecider(rule: PolicyRule): Decider {
  return (context) => {
    if (rule.tool !== undefined && rule.tool !== context.toolName) return ALLOW;
    const decision = rule.decide(context as RuleContext<unknown>);
    return isThenable(decision)
      ? Promise.resolve(decision).then((resolved) => spelledOut(resolved, context))
      : spelledOut(decision, context);
  };
}

/** A rule that wants the usual approver names them, so that no other rule can replace them. */
function spelledOut(
  decision: PolicyDecision | void,
  { toolName = '', toolSecurity }: PolicyContext,
): unknown {
  if (decision === undefined) return ALLOW;
  if (decision?.type !== 'REQUIRE_APPROVAL' || !isRequirement(decision.requirement))
    return decision;
  const usual = approvePermissionOf({ name: toolName, permission: toolSecurity?.permission });
  return PolicyDecision.RequireApproval({
    ...decision.requirement,
    permission: decision.requirement.permission ?? usual,
  });
}

function strictest(decided: GateDecision, answer: unknown, context: PolicyContext): GateDecision {
  const gate = GATES[context.enforcementPoint];
  if (answer === TIMED_OUT) return deny('policy-timeout');
  const decision = answer as PolicyDecision | null | undefined;
  switch (decision?.type) {
    case 'ALLOW':
      return decided;
    case 'DENY': {
      const { reason, reasonCode } = decision;
      const hasCode = typeof reasonCode === 'string' && REASON_CODE.test(reasonCode);
      return PolicyDecision.Deny(
        typeof reason === 'string' && reason ? reason : 'Denied by policy.',
        hasCode ? reasonCode : undefined,
      );
    }
    case 'REQUIRE_APPROVAL':
    case 'REQUIRE_CONFIRMATION': {
      const isApproval = decision.type === 'REQUIRE_APPROVAL';
      if (!isRequirement(isApproval ? decision.requirement : { reason: decision.reason })) break;
      // An engine that says this of a tool at all three gates means that its calls need a person.
      const wasAsked = context.approved || (!isApproval && context.confirmed);
      if (gate.person === 'later' || wasAsked) return decided;
      return gate.person === 'waits'
        ? withPerson(decided, decision)
        : deny('approval-not-possible');
    }
    case 'REDACT':
    case 'WITHHOLD':
      if (!gate.editsResult) break;
      return decided.type === 'WITHHOLD' ? decided : decision;
  }
  return deny('policy-invalid-decision');
}

/** Adds to what is needed from people. Neither kind of need replaces the other. */
export function withPerson(
  decided: GateDecision,
  decision: Extract<PolicyDecision, { type: 'REQUIRE_APPROVAL' | 'REQUIRE_CONFIRMATION' }>,
): GateDecision {
  const requirements = 'requirements' in decided ? decided.requirements : [];
  const earlier = 'confirmation' in decided ? decided.confirmation : undefined;
  if (decision.type === 'REQUIRE_APPROVAL') {
    const all = [...requirements, decision.requirement];
    return {
      type: 'REQUIRE_APPROVAL',
      requirements: all,
      ...(earlier && { confirmation: earlier }),
    };
  }
  const reasons = [...(earlier?.reasons ?? []), ...(decision.reason ? [decision.reason] : [])];
  return requirements.length > 0
    ? { type: 'REQUIRE_APPROVAL', requirements, confirmation: { reasons } }
    : { type: 'REQUIRE_CONFIRMATION', confirmation: { reasons } };
}
