import type { Principal } from '../../contracts/principal.js';
import { inScope } from '../../contracts/scope.js';
import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { CallState } from '../../state/run-state.js';
import { aboutCall, factsOf } from '../../journal/transitions.js';
import type { ActiveRun } from '../active-run.js';
import { persist } from '../persist.js';
import { countDenial } from '../telemetry/metrics.js';
import { ToolExecutionContext } from '../../declare/tool-execution-context.js';
import type { Tool } from '../../declare/tool.js';
import type { Attributes, MaybePromise } from '../../shared/types.js';
import { governedFetch } from './egress.js';

/** A tool that loops on a refused request must not be able to fill the store. */
const MAX_RECORDED_REFUSALS = 100;

/** Runs a tool's own code, as the run's principal. Operations refuse to start inside it. */
export async function asTool<T>(
  run: ActiveRun,
  tool: Tool,
  work: () => MaybePromise<T>,
): Promise<T> {
  const marker = { name: tool.name, running: true };
  const { principal } = run;
  try {
    return await inScope({ tool: marker, principal: principal && (() => principal) }, work);
  } finally {
    marker.running = false;
  }
}

/** One attempt's context. Its workings are private fields, so that a tool cannot reach the run. */
export class CallContext extends ToolExecutionContext {
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly modelName: string | undefined;
  readonly conversationId: string | undefined;
  readonly idempotencyKey: string;
  readonly timeout: number;
  readonly attributes: Attributes;
  readonly principal: Principal | undefined;

  readonly #run: ActiveRun;
  readonly #tool: Tool;
  readonly #call: number;
  #controller?: AbortController;
  #facts: EvidenceFact[] | undefined = [];
  #refusals = 0;

  constructor(
    run: ActiveRun,
    tool: Tool,
    call: CallState,
    readonly attemptNumber: number,
  ) {
    super();
    const { state } = run;
    this.#run = run;
    this.#tool = tool;
    this.#call = call.index;
    this.workflowRunId = state.id;
    this.operationName = run.operation.name;
    this.modelName = run.model?.model;
    this.conversationId = state.start.conversationId;
    this.idempotencyKey = state.idempotencyKey(call);
    this.timeout = tool.timeoutMs;
    this.attributes = state.start.attributes;
    this.principal = run.principal;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get fetch(): typeof fetch {
    return governedFetch(this.#tool, this.signal, (host, { reasonCode }) =>
      this.#refused(host, reasonCode),
    );
  }

  static abort(context: CallContext, name: 'TimeoutError' | 'AbortError'): void {
    const reason = new DOMException(
      name === 'TimeoutError' ? 'The tool timed out.' : 'The run was stopped.',
      name,
    );
    (context.#controller ??= new AbortController()).abort(reason);
  }

  /** Takes the attempt's evidence so far. Any that comes later is committed on its own. */
  static takeFacts(context: CallContext): EvidenceFact[] {
    const facts = context.#facts ?? [];
    context.#facts = undefined;
    return facts;
  }

  #refused(host: string, reasonCode: string): void {
    countDenial('EGRESS', reasonCode, this.#tool.name);
    if (++this.#refusals > MAX_RECORDED_REFUSALS) return;
    const run = this.#run;
    const fact: EvidenceFact = {
      family: 'network.egress',
      decision: 'DENY',
      reasonCode,
      ...aboutCall(factsOf(this.#tool), this.#call, () => ({ hostDigest: run.digest(host) })),
    };
    if (this.#facts) this.#facts.push(fact);
    else
      void persist(run.engine, run.state.id, 'A refused request', (journal) => journal.note(fact));
  }
}
