import type { Principal, PrincipalLike } from '../contracts/principal.js';
import type { AnswerCache, Settings } from '../contracts/settings.js';
import type { Store } from '../contracts/store.js';
import type { CompiledOperation, DirectSelection } from '../declare/operation.js';
import type { Tool } from '../declare/tool.js';
import type { ErrorClassifier } from '../declare/tool-result.js';
import type { Journals } from '../journal/journals.js';
import type { LateChanges } from '../journal/late-changes.js';
import type { PolicyGuard } from '../policy/policy-guard.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { MaybePromise } from '../shared/types.js';
import type { Receipts } from './transactions/receipts.js';
import type { Pacer } from './pacer.js';
import type { StartPermits } from './start-permits.js';

/** The parts of a started application that all of its runs share. */
export interface RunnerContext {
  readonly settings: Settings;
  readonly guard: PolicyGuard;
  readonly store: Store;
  readonly keyring: Keyring;
  readonly journals: Journals;
  readonly pacer: Pacer;
  readonly lateChanges: LateChanges;
  /** Present with the `transactions` option. */
  readonly receipts: Receipts | undefined;
  readonly classifyError: ErrorClassifier | undefined;
  readonly permits: StartPermits;
  readonly logger: ToolgateLogger;
  readonly registry: {
    readonly tools: ReadonlyMap<string, Tool>;
    /** The operation of a stored run, if this process has it. */
    operationOfRun(
      name: string,
      start: { direct?: DirectSelection; model?: string },
    ): CompiledOperation | undefined;
  };
  /** A run without a principal is nobody's, so it gets no conversation and no cache. */
  readonly identifiesCallers: boolean;
  readonly cache: AnswerCache | undefined;
  readonly reloadPrincipal:
    ((requester: Principal) => MaybePromise<PrincipalLike | null | undefined>) | undefined;
}
