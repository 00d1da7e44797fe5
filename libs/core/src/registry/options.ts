import type { Principal, PrincipalLike } from '../contracts/principal.js';
import type { LifecycleEvent } from '../contracts/lifecycle-event.js';
import type { RoutingOptions } from '../contracts/routes.js';
import type { PolicyConfiguration } from '../contracts/policy-configuration.js';
import type { PolicyEngine, PolicyFunction } from '../policy/policy-engine.js';
import type { PolicyRule } from '../policy/rule.js';
import type { AnswerCache, Bounds, DeliveryOptions, RetryOptions } from '../contracts/settings.js';
import type { Store } from '../contracts/store.js';
import type { Transactions } from '../contracts/transactions.js';
import type { ErrorClassifier } from '../declare/tool-result.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { ListenerContext, ListenerDefinition } from '../declare/listener.js';
import type { ToolSource } from '../declare/tool.js';
import type { MaybePromise } from '../shared/types.js';

/** What a recovery driver works with. */
export interface RecoveryHost {
  /** The operations that this process has. It grows as operations are added. */
  operations(): string[];
  /** Runs of those operations that the store says are due. */
  due(limit: number): Promise<{ id: string; operation: string; version: number }[]>;
  /**
   * Continues a run if it is due, and does nothing otherwise. It resolves once the run has stopped
   * or is waiting for its model, and rejects only if the store fails.
   */
  recover(workflowRunId: string): Promise<void>;
  readonly logger: ToolgateLogger;
}

/** Decides when and where due runs are continued. The store stays the only truth. */
export interface RecoveryDriver {
  start(host: RecoveryHost): MaybePromise<void>;
  /** A hint that a run will be due at `wakeAt`. Losing it may only delay the run. */
  notify?(run: { id: string; operation: string; version: number; wakeAt: number }): void;
  /** Stops taking work. */
  close(): Promise<void>;
}

/** How decided, expired and orphaned runs are picked up. */
export interface RecoveryOptions {
  /** How often the built-in timer looks: 1,000. */
  readonly intervalMs?: number;
  /** Attempts without progress before a run is left to a person: 5. */
  readonly maxAttempts?: number;
  /** Replaces the timer; see `toolgate/bullmq`. */
  readonly driver?: RecoveryDriver;
}

/** How evidence is signed. */
export interface EvidenceOptions {
  /** How often a checkpoint is signed: 60,000. One is also signed at shutdown. */
  readonly checkpointIntervalMs?: number;
  /** An Ed25519 private key in PEM form. By default the key is derived, and stays with the store. */
  readonly signingKey?: string;
}

/** The options that `ToolgateModule` and `createToolgate` share. */
export interface SharedOptions extends RoutingOptions {
  /** Required: nothing runs unless it is allowed. */
  readonly policy: PolicyConfiguration | PolicyEngine | PolicyFunction;
  readonly rules?: readonly PolicyRule[];
  /** Recorded in all evidence. The default is a hash of the configuration and the rules. */
  readonly policyVersion?: string;
  /** How long the policy, a rule or `reloadPrincipal` may take: 5,000. */
  readonly policyTimeoutMs?: number;
  /** Gives the requester as they are now, at each resume. Nothing means that they are gone. */
  reloadPrincipal?(requester: Principal): MaybePromise<PrincipalLike | null | undefined>;
  /**
   * A run with no caller gets no tool that needs a permission, and no conversation. `false` gives
   * it both, for a script that acts for nobody. If this and Nest's `principal` are both unset, a
   * call outside `runAs` that needs either one throws.
   */
  readonly requirePrincipal?: boolean;
  /** The application's database, for tools with `transactional: true`; see `toolgate/transactions`. */
  readonly transactions?: Transactions;
  /** Says what the errors of tools mean, once for all of them. It comes after a tool's own filters. */
  readonly classifyError?: ErrorClassifier;
  /** MCP servers, by name; see `toolgate/mcp`. */
  readonly mcpServers?: Readonly<Record<string, ToolSource>>;

  /** The default is a SQLite file in `.toolgate/`. Required in production. */
  readonly store?: Store;
  /** At least 32 characters. In a list, the first seals and all of them open. Required in production. */
  readonly secret?: string | readonly string[];
  /** How long a process may be silent before its runs are taken over: 30,000. */
  readonly leaseMs?: number;
  /** For `HUMAN_REQUIRED_WITH_TIMEOUT`: 24 hours. */
  readonly approvalTimeoutMs?: number;
  /** How long after a write's handler has ended, or else after its deadline, "it did not happen" starts to count: 30,000. */
  readonly settleGraceMs?: number;
  /** How long after a write an identical one counts as a repeat: 10 minutes. */
  readonly repeatWindowMs?: number;
  /** How long a shutdown lets runs go on before it hands them over: 5,000. */
  readonly shutdownGraceMs?: number;
  /** How long finished runs' transcripts and conversations' exchanges are kept: 30 days. */
  readonly retentionMs?: number;
  /** `false` leaves every resume to the application. */
  readonly recovery?: RecoveryOptions | false;
  readonly evidence?: EvidenceOptions;

  readonly bounds?: Partial<Bounds>;
  readonly retry?: Partial<RetryOptions>;
  /** Holds the answers of `cacheable` operations, encrypted. */
  readonly cache?: AnswerCache;
  /** One hour. */
  readonly cacheTtlMs?: number;

  /** `'sovereign'` refuses to start with anything loose, temporary or in the wrong region. */
  readonly profile?: 'sovereign';
  /** For the sovereign profile: the regions that a provider which is not local may be in. */
  readonly allowedRegions?: readonly string[];

  /** A listener, named `onEvent`, for every type of event. */
  onEvent?(event: LifecycleEvent, context: ListenerContext): unknown;
  /** `defineListener` objects, and instances of classes with `@AiListener` methods. */
  readonly listeners?: readonly (ListenerDefinition | object)[];
  readonly delivery?: Partial<DeliveryOptions>;
  /** The default is Nest's logger, or the console without Nest. */
  readonly logger?: ToolgateLogger;
}
