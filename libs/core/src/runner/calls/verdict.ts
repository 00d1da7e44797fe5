import type { Demand, EffectClaim, PinnedCall } from '../../state/entries.js';
import type { CallState } from '../../state/run-state.js';
import type { DenyDecision } from '../../contracts/policy-decision.js';
import type { Share } from '../../contracts/store-records.js';
import type { Tool, ToolBinding } from '../../declare/tool.js';

/** A call whose input is valid, and has been through the tool's guards and pipes. */
export interface PreparedCall {
  readonly call: CallState;
  readonly tool: Tool;
  readonly binding: ToolBinding;
  /** What the tool gets. */
  readonly input: unknown;
  readonly pinned: PinnedCall;
}

/** A call that may run now. */
export interface ClearedCall extends PreparedCall {
  readonly type: 'run';
  /** People approved exactly this call. */
  readonly approved: boolean;
  readonly effect?: EffectClaim;
  readonly shares: readonly Share[];
}

/** The call will not run, and the model is told why. */
export interface Refusal {
  readonly type: 'refuse';
  readonly call: CallState;
  readonly message: string;
}

/** The call is denied: an exception, or a refusal if the operation continues. */
export interface Denial {
  readonly type: 'deny';
  readonly call: CallState;
  readonly tool: Tool;
  readonly decision: DenyDecision & { readonly cause?: unknown };
}

/** The call needs an approval that it does not have. */
export interface ApprovalNeed extends PreparedCall {
  readonly type: 'ask';
  readonly demand: Demand;
  readonly summary: string | undefined;
}

export type Verdict = ClearedCall | Refusal | Denial | ApprovalNeed;
