import type { Observable } from 'rxjs';
import {
  Approvals,
  Attention,
  catalogueOf,
  Controls,
  Conversations,
  checkAskOptions,
  Deliveries,
  Evidence,
  limitUseOf,
  HealthProbe,
  OperationInterceptor,
  reportUsage,
  revokeOldSecrets,
  replay,
  Runs,
  type ActorOptions,
  type AiServiceOptions,
  type AnswerOf,
  type AnswerType,
  type Application,
  type AskInput,
  type AskOptions,
  type Catalogue,
  type Class,
  type Health,
  type HealthOptions,
  INTERCEPTOR,
  type LifecycleEvent,
  type LimitUse,
  type LimitUseQuery,
  type MaybePromise,
  type OperationOptions,
  type OperationStream,
  type ProposedCalls,
  type Revocation,
  type ReplayOptions,
  type ReplayReport,
  type ReplaySource,
  type Runtime,
  type UsageGroup,
  type UsageQuery,
  type UsageReport,
} from '#core';
import { FunctionBridge } from '#bridge';

/** An operation without a class. `name` identifies it in evidence and in stored runs. */
export type OperationDefinition = OperationOptions & AiServiceOptions & { readonly name: string };

/** Calls an operation. It takes what `ask` takes. */
export interface OperationFunction<T> {
  (input: AskInput, options?: AskOptions): Promise<T>;
  stream(
    input: AskInput | (() => MaybePromise<AskInput>),
    options?: AskOptions,
  ): OperationStream<T>;
}

/**
 * One application's Toolgate. Get it from `createToolgate`, or inject it in Nest.
 *
 * @example
 * ```ts
 * await toolgate.approvals.approve(approvalId, { approver: manager });
 * const answer = await toolgate.runs.resume(workflowRunId);
 * ```
 */
export class Toolgate {
  readonly approvals: Approvals;
  readonly runs: Runs;
  readonly conversations: Conversations;
  readonly controls: Controls;
  readonly attention: Attention;
  readonly functions: FunctionBridge;
  readonly evidence: Evidence;
  readonly deliveries: Deliveries;
  /** The events of changes that this process makes, each at most once. */
  readonly events: Observable<LifecycleEvent>;
  /** @internal */
  readonly interceptor: OperationInterceptor;
  readonly #health: HealthProbe;

  /** @internal */
  constructor(
    /** @internal */
    readonly runtime: Runtime,
  ) {
    this.approvals = new Approvals(runtime);
    this.runs = new Runs(runtime);
    this.conversations = new Conversations(runtime);
    this.controls = new Controls(runtime);
    this.attention = new Attention(runtime);
    this.functions = new FunctionBridge(runtime);
    this.evidence = new Evidence(runtime);
    this.deliveries = new Deliveries(runtime);
    this.events = runtime.events;
    this.#health = new HealthProbe(runtime);
    this.interceptor = new OperationInterceptor(runtime);
  }

  /** Makes an instance of an `@AiService` class, with the given constructor arguments. */
  create<T extends object, Args extends unknown[]>(
    service: new (...args: Args) => T,
    ...args: Args
  ): T {
    this.runtime.whenLoaded((application) => application.addService(service as unknown as Class));
    return Object.defineProperty(new service(...args), INTERCEPTOR, { value: this.interceptor });
  }

  /** Declares an operation, and gives the function that calls it. */
  operation(
    definition: OperationDefinition & { toolExecution: 'pass-through' },
  ): OperationFunction<ProposedCalls>;
  operation<const Type extends AnswerType>(
    definition: OperationDefinition & { returns: Type },
  ): OperationFunction<AnswerOf<Type>>;
  operation(definition: OperationDefinition): OperationFunction<string>;
  operation(definition: OperationDefinition): OperationFunction<unknown> {
    const { name } = definition;
    this.runtime.whenLoaded((application) =>
      application.addOperation({ name, where: `operation("${name}")`, options: definition }),
    );
    const find = ({ registry }: Application) => registry.operations.get(name)!;
    const call = (streams: boolean, input: AskInput, options: AskOptions = {}) => {
      checkAskOptions(options);
      return this.interceptor.call(name, find, {
        input,
        options,
        streams,
        args: [input, options.attachments],
      });
    };
    return Object.assign(
      async (input: AskInput, options?: AskOptions) => call(false, input, options),
      {
        stream: (input: AskInput, options?: AskOptions) =>
          call(true, input, options) as OperationStream<unknown>,
      },
    );
  }

  /**
   * Sums tokens, cost, runs, calls, denials and time to approval. It does not check who is asking.
   *
   * @example
   * const { rows, total } = await toolgate.usage({ from: '2026-03-01', to: '2026-04-01', by: 'tenant' });
   */
  usage<By extends UsageGroup>(query: UsageQuery<By>): Promise<UsageReport<By>> {
    return reportUsage(this.runtime, query);
  }

  /**
   * Whether this process can take runs: it has started, its store answers in time, and its secret
   * is good. It resolves either way, with nothing that a stranger should not see.
   *
   * @example
   * return this.health.check([() => this.toolgate.health()]); // with @nestjs/terminus
   */
  health(options: HealthOptions = {}): Promise<Health> {
    return this.#health.check(options);
  }

  /**
   * Finishes a rotation. Call it once every replica has the new secret first. It moves what is
   * stored to that secret, and from then on no earlier one starts or is believed. It may be repeated.
   */
  revokeOldSecrets(options: ActorOptions = {}): Promise<Revocation> {
    return revokeOldSecrets(this.runtime, options);
  }

  /** What each operation may do. It opens no store. */
  async catalogue(): Promise<Catalogue> {
    return catalogueOf(await this.runtime.application());
  }

  /** How much of each limit is used, for one tenant and perhaps one principal or key. */
  async limitUse(query: LimitUseQuery = {}): Promise<LimitUse[]> {
    return limitUseOf(await this.runtime.start(), await this.catalogue(), query);
  }

  /**
   * Puts stored calls to a candidate policy, rules and limits, and reports the decisions that would
   * change. No tool runs and nothing is stored. It does not check who is asking.
   */
  replay(options: ReplayOptions = {}): Promise<ReplayReport> {
    return replay(this.runtime, options);
  }

  /** @internal For the command, which opens the store itself and never starts the application. */
  replayFrom(source: ReplaySource, options: ReplayOptions): Promise<ReplayReport> {
    return replay(this.runtime, options, source);
  }

  /** Lets runs go on for `shutdownGraceMs`, hands the rest over, and closes the store and the providers. */
  close(): Promise<void> {
    return this.runtime.close();
  }
}
