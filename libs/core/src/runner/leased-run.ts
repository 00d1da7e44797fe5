import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { EnforcementPoint } from '../contracts/policy-context.js';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import type { Caller, Principal } from '../contracts/principal.js';
import { ownWords } from '../contracts/reason-codes.js';
import type { ParentCall } from '../contracts/scope.js';
import type { CommitRefusal } from '../contracts/store.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { Tool } from '../declare/tool.js';
import { toolCalled, type Toolset } from '../declare/toolset.js';
import type { Proposal, RunJournal } from '../journal/run-journal.js';
import { GATES } from '../policy/gates.js';
import type { Denial, GateDecision } from '../policy/policy-guard.js';
import { stackFrames } from '../shared/errors/describe-error.js';
import { loggable } from '../shared/logger.js';
import type { MaybePromise } from '../shared/types.js';
import type { Call } from '../state/call-state.js';
import type { StoredExchange } from '../state/exchange.js';
import type { RunState } from '../state/run-state.js';
import { askGuard, modelOf, type GateFacts } from './ask-guard.js';
import type { RunnerContext } from './runner-context.js';
import { Stopped, StopSignal } from './stop-signal.js';
import type { StreamEvents } from './stream-events.js';
import { countDenial } from './telemetry/metrics.js';

const REASON_CODES = {
  ALLOW: 'allowed',
  REQUIRE_APPROVAL: 'approval-required',
  REQUIRE_CONFIRMATION: 'confirmation-required',
  REDACT: 'result-redacted',
  WITHHOLD: 'result-withheld',
} as const;

/** A run that this process works on, as a rule under its lease: its journal, gates and stop signal. */
export class LeasedRun {
  readonly state: RunState;
  readonly stop = new StopSignal();
  /** Present when the caller streams. */
  readonly events?: StreamEvents;
  /** Tells recovery that the run is about to wait for its model. False puts the run off. */
  readonly beforeModel?: () => boolean;
  /** The call inside which the run was started. */
  readonly parent?: ParentCall;
  /** The exchanges before this run in its conversation. */
  earlier: readonly StoredExchange[] = [];
  /** An intent has been sent to the store, whether or not it landed. */
  sentIntent = false;
  /** Present until a write's outcome is stored, for when the lease or the store is lost first. */
  recordOutcomeLater?: () => Promise<void>;
  /** The tools that the model is shown, from its first request on. */
  toolset?: Toolset;
  /** What providers are told. It is one object for all requests, which they may cache by. */
  caller?: Caller;
  /** Which of the operation's models is in use. After a fallback the run stays with it. */
  routeIndex = 0;
  /** The error behind the unknown outcome, if this process saw it. */
  unknownCause: unknown;

  constructor(
    readonly context: RunnerContext,
    readonly operation: CompiledOperation,
    readonly journal: RunJournal,
    /** The requester. A resume loads them again. */
    public principal: Principal | undefined,
    { events, beforeModel, parent }: Pick<LeasedRun, 'events' | 'beforeModel' | 'parent'>,
  ) {
    this.state = journal.state;
    this.events = events;
    this.parent = parent;
    this.beforeModel = beforeModel;
  }

  /** Commits what is pending, or throws `Stopped` if the run has changed under this process. */
  async commit(proposal?: Proposal): Promise<CommitRefusal | undefined> {
    const refusal = await this.journal.commit(proposal);
    if (refusal?.reason === 'stale') throw new Stopped('superseded');
    if (refusal) return refusal;
    this.recordOutcomeLater = undefined;
    this.events?.committed(this.state);
    return undefined;
  }

  /**
   * A run's first request holds no result, so its decisions can be stored with the next step's.
   * Not so if it streams, since text then leaves while the request is under way.
   */
  get mustCommitBeforeRequest(): boolean {
    return this.state.requests.length > 0 || this.events !== undefined;
  }

  /** Renews the lease, and stops the run if it is lost. Returns the function that ends this. */
  keepLease(): () => void {
    const { store, settings } = this.context;
    const renew = () => {
      const { id, fence, version } = this.journal.record;
      if (version === 0) return;
      store.setWakeAt({ id, fence, status: 'running' }, this.journal.now() + settings.leaseMs).then(
        (held) => held || this.stop.trigger('superseded'),
        // The next commit reports a store that is down.
        () => undefined,
      );
    };
    const timer = setInterval(renew, settings.leaseMs / 3).unref();
    return () => clearInterval(timer);
  }

  /** The listed tool that a call names. */
  toolOf(call: Call): Tool | undefined {
    return toolCalled(this.operation, call.name);
  }

  /** Hands the real error of a tool's code to the application. The log gets a bug's frames. */
  reportError(tool: Tool, error: unknown, isExplained = false): void {
    const what = `${tool.name} failed with ${loggable(error)}; onEvent gets the error itself.`;
    const frames = isExplained ? '' : stackFrames(error);
    this.context.logger.warn(`Run ${this.state.id}: ${what}${frames}`);
    this.journal.publish({ type: 'tool.error', toolName: tool.name, error });
  }

  get model() {
    return modelOf(this);
  }

  /** `call` is the one that the gate is about, if any. */
  askPolicy(
    point: EnforcementPoint,
    tool?: Tool,
    facts?: GateFacts,
    call?: Call,
  ): MaybePromise<GateDecision> {
    return askGuard(this.context.guard, this, point, tool, facts, call);
  }

  /** Adds a decision to the evidence. */
  noteDecision(
    point: EnforcementPoint,
    decision: Denial | { readonly type: keyof typeof REASON_CODES },
    fact?: Partial<EvidenceFact>,
  ): void {
    const isDenial = decision.type === 'DENY';
    const reasonCode = isDenial ? decision.reasonCode : REASON_CODES[decision.type];
    if (isDenial) {
      countDenial(point, reasonCode, fact?.toolName);
      this.journal.append({ type: 'denied', reason: ownWords(decision) });
    }
    this.journal.note({
      family: GATES[point].family,
      enforcementPoint: point,
      decision: decision.type,
      reasonCode,
      ...fact,
    });
  }

  /** Asks a gate that concerns no tool and notes its decision. Throws if that is a denial. */
  async passGate(
    point: EnforcementPoint,
    facts?: GateFacts,
    fact?: Partial<EvidenceFact>,
  ): Promise<void> {
    const decision = await this.askPolicy(point, undefined, facts);
    this.noteDecision(point, decision, fact);
    if (decision.type === 'DENY') throw violation(point, decision);
  }
}

export function violation(
  point: EnforcementPoint,
  { cause, ...decision }: Denial,
  toolName?: string,
): PolicyViolationException {
  const options = cause === undefined ? undefined : { cause };
  return new PolicyViolationException(point, decision, toolName, options);
}
