import type { EvidenceFact } from '../../contracts/evidence-record.js';
import type { Principal } from '../../contracts/principal.js';
import { inScope, type ParentCall } from '../../contracts/scope.js';
import { ToolExecutionContext } from '../../declare/tool-execution-context.js';
import type { Tool } from '../../declare/tool.js';
import { UsageException } from '../../shared/errors/usage-exception.js';
import type { Attributes, MaybePromise } from '../../shared/types.js';
import { countDenial } from '../telemetry/metrics.js';
import { governedFetch } from './egress.js';

/** A tool that loops on a refused request must not be able to fill the store. */
const MAX_RECORDED_REFUSALS = 100;

/** How the requests that `context.fetch` refuses become evidence. */
interface EgressEvidence {
  aboutHost(host: string): Partial<EvidenceFact>;
  /** For a refusal that comes after the attempt has ended. */
  noteLate(fact: EvidenceFact): void;
}

/** Runs a tool's own code, as the run's principal. Operations start inside it only given a `parent`. */
export async function asTool<T>(
  principal: Principal | undefined,
  tool: Tool,
  work: () => MaybePromise<T>,
  parent?: () => ParentCall,
): Promise<T> {
  const marker = { name: tool.name, running: true, parent };
  try {
    return await inScope({ tool: marker, principal: principal && (() => principal) }, work);
  } finally {
    marker.running = false;
  }
}

/** One attempt's context. Its workings are private fields, so that a tool cannot reach the run. */
export class ToolContext extends ToolExecutionContext {
  declare readonly workflowRunId: string;
  declare readonly operationName: string;
  declare readonly modelName: string | undefined;
  declare readonly attemptNumber: number;
  declare readonly conversationId: string | undefined;
  declare readonly idempotencyKey: string;
  declare readonly timeout: number;
  declare readonly attributes: Attributes;
  declare readonly principal: Principal | undefined;

  readonly #tool: Tool;
  readonly #evidence: EgressEvidence;
  #controller?: AbortController;
  #facts: EvidenceFact[] | undefined = [];
  #refusals = 0;
  #open?: { readonly tx: unknown };

  constructor(
    fields: Omit<ToolExecutionContext, 'signal' | 'fetch' | 'transaction'>,
    tool: Tool,
    evidence: EgressEvidence,
  ) {
    super();
    Object.assign(this, fields);
    this.#tool = tool;
    this.#evidence = evidence;
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal;
  }

  get fetch(): typeof fetch {
    return governedFetch(this.#tool, this.signal, (host, { reasonCode }) =>
      this.#refused(host, reasonCode),
    );
  }

  get transaction(): unknown {
    if (this.#open) return this.#open.tx;
    throw new UsageException(
      this.#tool.options.transactional
        ? `The transaction of ${this.#tool.name} has ended. Await all that uses it before returning.`
        : `${this.#tool.name} has no transaction. Declare it with transactional: true.`,
    );
  }

  static setTransaction(context: ToolContext, open: { readonly tx: unknown } | undefined): void {
    context.#open = open;
  }

  /** Unlike `signal`, it makes no controller. */
  static isAborted(context: ToolContext): boolean {
    return context.#controller?.signal.aborted ?? false;
  }

  static abort(context: ToolContext, name: 'TimeoutError' | 'AbortError'): void {
    const message = name === 'TimeoutError' ? 'The tool timed out.' : 'The run was stopped.';
    (context.#controller ??= new AbortController()).abort(new DOMException(message, name));
  }

  /** Takes the attempt's evidence so far. Any that comes later is committed on its own. */
  static takeFacts(context: ToolContext): EvidenceFact[] {
    const facts = context.#facts ?? [];
    context.#facts = undefined;
    return facts;
  }

  #refused(host: string, reasonCode: string): void {
    countDenial('EGRESS', reasonCode, this.#tool.name);
    if (++this.#refusals > MAX_RECORDED_REFUSALS) return;
    const about = this.#evidence.aboutHost(host);
    const fact = { family: 'network.egress', decision: 'DENY', reasonCode, ...about } as const;
    if (this.#facts) this.#facts.push(fact);
    else this.#evidence.noteLate(fact);
  }
}
