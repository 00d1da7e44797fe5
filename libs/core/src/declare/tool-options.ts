import type { Caller, Principal } from '../contracts/principal.js';
import type { ApprovalRequirement } from '../contracts/policy-decision.js';
import type { MaybePromise } from '../shared/types.js';
import type { SideEffectLevel } from '../contracts/tool-security.js';
import type { ToolExecutionContext } from './tool-execution-context.js';
import type { Settlement } from './tool-result.js';

/** A cap on a tool's calls, or on an amount summed over them, within a sliding window. */
export interface ToolLimit<Input> {
  /** Identifies the limit in the store. Renaming it starts the count again. */
  readonly name: string;
  /** What is counted separately: each principal, each tenant, or a key such as an order id. */
  readonly per:
    | 'principal'
    | 'tenant'
    // Written as a method, so that tools with different inputs fit in one `ToolDefinition[]`.
    | { key(input: Input, principal: Principal | undefined): string | number }['key'];
  readonly windowMs: number;
  /** A function gives each caller their own, such as by their plan. */
  readonly max: number | ((caller: Caller) => number);
  /** How much one call uses. Without it, calls are counted. */
  amount?(input: Input): number;
  /** What `amount` and `max` are in, such as `'cents'`. It is only shown to people. */
  readonly unit?: string;
  /** What happens to a call that would pass `max`. The default is `'deny'`. */
  readonly beyond?: 'deny' | 'approve' | ApprovalRequirement;
}

/** After `afterMs`, the permission `to` counts as `from` does. The first approvers can still decide. */
export interface Escalation {
  readonly afterMs: number;
  readonly to: string;
  /** The default is the tool's own approve permission. An approval that does not need it never escalates. */
  readonly from?: string;
}

/** What every way of declaring a tool has in common. */
export interface ToolOptions<Input> {
  /** Tells the model what the tool is for. */
  readonly description: string;
  /** Earlier names, whose runs, keys and limits it keeps. `[]` says that it replaces no other tool. */
  readonly formerNames?: readonly string[];
  /** A repeat with the same `idempotencyKey` is harmless, so a failed attempt may be retried. */
  readonly idempotent?: boolean;
  /**
   * It runs in `context.transaction`, a transaction of the `transactions` option, and happens exactly
   * once. A failure rolls it back. Nothing that it does outside that transaction is covered.
   */
  readonly transactional?: boolean;
  readonly sideEffectLevel?: SideEffectLevel;
  /** Per attempt. The default is `bounds.toolTimeoutMs`. */
  readonly timeoutMs?: number;
  /** For `HUMAN_REQUIRED_WITH_TIMEOUT`. The default is the module's `approvalTimeoutMs`. */
  readonly approvalTimeoutMs?: number;
  /** When to raise `approval.reminded` for a call that still waits, counted from its request. */
  readonly remindAfterMs?: readonly number[];
  /** Lets more people decide an approval that has waited too long. */
  readonly escalate?: Escalation;
  /** Ask the provider to constrain the model's arguments to the schema. */
  readonly strict?: boolean;
  readonly limits?: readonly ToolLimit<Input>[];
  /**
   * Whether its results and errors can hold text from other people. `{ trusted }` names the paths of
   * a result that cannot. The default is `'untrusted'`.
   */
  readonly trust?: 'trusted' | 'untrusted' | { readonly trusted: readonly string[] };
  /**
   * The paths of the input that choose whom or what it acts on, such as `to[]`. After untrusted
   * content, each must come from the caller's words or a trusted field. `[]` says that none matters.
   */
  readonly authority?: readonly string[];
  /** What such a value leads to if it does not. The default is `'approve'`, unless a person is asked anyway. */
  readonly untraced?: 'approve' | 'confirm' | 'deny';
  /** The paths of the input that an approver may change, such as `cents` or `lines[].count`. */
  readonly editable?: readonly string[];
  /** One line for the approver, shown beside the exact arguments. */
  summary?(input: Input): MaybePromise<string>;
  /**
   * What happens to a write that repeats one of its requester's. By default they are asked first.
   * With `'allow'` it simply runs again.
   */
  readonly repeats?: 'ask' | 'allow';
  /** Names a write's effect, so that asking for it again gets the first result. */
  effectKey?(input: Input): string | number;
  /**
   * Asks the downstream system what became of a write whose outcome is unknown; `undefined` means
   * that it cannot tell yet. On a decorated method, `this` is the provider.
   */
  reconcile?(input: Input, context: ToolExecutionContext): MaybePromise<Settlement | undefined>;
}
