import type { Principal } from '../contracts/principal.js';
import { PolicyViolationException } from '../contracts/policy-exceptions.js';
import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { Proposal, RunJournal } from '../journal/run-journal.js';
import type { RunState } from '../state/run-state.js';
import { digestIn } from '../journal/write-outcomes.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { OperationEvent } from '../declare/stream.js';
import type { EnforcementPoint, PolicyContext } from '../contracts/policy-context.js';
import type { DenyDecision } from '../contracts/policy-decision.js';
import type { Ruling } from '../policy/policy-guard.js';
import type { ParseLimits } from '../schema/schema.js';
import type { CommitRefusal } from '../contracts/store.js';
import { countDenial } from './telemetry/metrics.js';
import type { Tool } from '../declare/tool.js';
import type { MaybePromise } from '../shared/types.js';
import type { Engine } from './engine.js';
import { Halted, type Halt } from './halt.js';
import { NO_HISTORY } from './history.js';

/** Whoever is waiting for a run. */
export interface Attendant {
  readonly halt: Halt;
  /** Present when the caller streams. */
  readonly emit?: (event: OperationEvent<unknown>) => void;
}

/** What a gate knows beyond the run itself. */
export type GateFacts = Pick<
  PolicyContext,
  'input' | 'result' | 'isError' | 'approved' | 'providerName' | 'modelName'
>;

export function parseLimitsOf({ settings: { bounds } }: Engine): ParseLimits {
  return { maxBytes: bounds.maxArgumentBytes, maxDepth: bounds.maxArgumentDepth };
}

/** A run whose lease this process holds. */
export class ActiveRun {
  readonly state: RunState;
  /** The requester; reloaded at a resume. */
  principal: Principal | undefined;
  /** Which of the operation's models is in use. After a fallback the run stays with it. */
  routeIndex = 0;
  history = NO_HISTORY;
  /** The error behind the current doubt, if this process saw it. */
  doubtCause: unknown;

  constructor(
    readonly engine: Engine,
    readonly operation: CompiledOperation,
    readonly journal: RunJournal,
    /** Stops this drive. It follows the attendant's. */
    readonly halt: Halt,
    readonly emit: Attendant['emit'],
  ) {
    this.state = journal.state;
  }

  /** Commits what is pending, or throws `Halted` if the run has changed under this process. */
  async commit(proposal?: Proposal): Promise<CommitRefusal | undefined> {
    const refusal = await this.journal.commit(proposal);
    if (refusal?.reason === 'stale') throw new Halted('superseded');
    return refusal;
  }

  /** Hands the real error of a tool's code to the application. */
  reportError(tool: Tool, error: unknown): void {
    this.journal.publish({ type: 'tool.error', toolName: tool.name, error });
  }

  digest(text: string): string {
    return digestIn(this.journal, this.engine.keyring, text);
  }

  /** The model that replied last or, before any has, the one that will be asked. */
  get model(): { readonly providerName: string; readonly model: string } | undefined {
    return this.state.requests.at(-1) ?? this.operation.routes[this.routeIndex];
  }

  ask(enforcementPoint: EnforcementPoint, tool?: Tool, facts?: GateFacts): MaybePromise<Ruling> {
    const { model } = this;
    return this.engine.guard.decide({
      enforcementPoint,
      workflowRunId: this.state.id,
      operationName: this.operation.name,
      principal: this.principal,
      attributes: this.state.start.attributes,
      providerName: model?.providerName,
      modelName: model?.model,
      toolName: tool?.name,
      toolSecurity: tool?.security,
      ...facts,
    });
  }

  /** Records a decision. The three tool gates are one family of evidence, and the rest another. */
  record(enforcementPoint: EnforcementPoint, ruling: Ruling, fact?: Partial<EvidenceFact>): void {
    const reasonCode = ruling.type === 'DENY' ? ruling.reasonCode : REASON_CODES[ruling.type];
    if (ruling.type === 'DENY') countDenial(enforcementPoint, reasonCode, fact?.toolName);
    this.journal.note({
      family: enforcementPoint.startsWith('BEFORE_TOOL') ? 'tool.permission' : 'policy.decision',
      enforcementPoint,
      decision: ruling.type,
      reasonCode,
      ...fact,
    });
  }

  /** Passes a gate that concerns no tool, or throws. */
  async pass(
    point: EnforcementPoint,
    facts?: GateFacts,
    fact?: Partial<EvidenceFact>,
  ): Promise<void> {
    const ruling = await this.ask(point, undefined, facts);
    this.record(point, ruling, fact);
    if (ruling.type === 'DENY') throw violation(point, ruling);
  }
}

const REASON_CODES = {
  ALLOW: 'allowed',
  REQUIRE_APPROVAL: 'approval-required',
  REDACT: 'result-redacted',
  WITHHOLD: 'result-withheld',
} as const;

export function violation(
  point: EnforcementPoint,
  { cause, ...decision }: DenyDecision & { cause?: unknown },
  toolName?: string,
): PolicyViolationException {
  return new PolicyViolationException(
    point,
    decision,
    toolName,
    cause === undefined ? undefined : { cause },
  );
}
