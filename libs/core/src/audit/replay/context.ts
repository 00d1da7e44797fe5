import type { Settings } from '../../contracts/settings.js';
import type { Store } from '../../contracts/store.js';
import type { ToolLimit } from '../../declare/tool-options.js';
import type { Tool } from '../../declare/tool.js';
import type { Journals } from '../../journal/journals.js';
import type { PolicyGuard } from '../../policy/policy-guard.js';
import type { RunnerContext } from '../../runner/runner-context.js';
import type { Keyring } from '../../shared/crypto/keyring.js';
import type { ToolgateLogger } from '../../shared/logger.js';
import type { Findings } from './findings.js';
import type { Ledger } from './ledger.js';

/** The stored runs. Nothing here can change them. */
export interface ReplaySource {
  readonly store: Pick<Store, 'now' | 'readEvidence' | 'findConversation' | 'findEffect'>;
  readonly keyring: Keyring;
  readonly journals: Pick<Journals, 'read' | 'entriesOf' | 'recordsOf'>;
}

/** What is tried: an application's declarations, with the policy and limits that it might have. */
export interface Candidate {
  readonly registry: RunnerContext['registry'];
  readonly settings: Settings;
  readonly logger: ToolgateLogger;
  readonly guard: PolicyGuard;
  limitsOf(this: void, tool: Tool): readonly ToolLimit<unknown>[];
}

/** All that the runs of one replay share. */
export interface ReplayContext extends ReplaySource, Candidate {
  /** What was decided before this time is not in question, but counts against limits. */
  readonly from: number;
  readonly ledger: Ledger;
  readonly findings: Findings;
  /** Logs the first error of each kind that the candidate's code throws. */
  reportError(this: void, reasonCode: string, cause: unknown): void;
}

/** One run's part of a replay, which takes turns with the others in order of time. */
export interface Timeline {
  readonly id: string;
  /** Nothing once it is over. */
  readonly next: { readonly at: number; readonly goesLast?: boolean } | undefined;
  step(): Promise<void> | void;
  /** Lets go of what can be read again. */
  park?(): void;
}
