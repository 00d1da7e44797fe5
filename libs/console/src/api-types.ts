import type {
  Approval,
  Catalogue,
  PausedTool,
  Health,
  AttentionItem,
  FailureSummary,
  Pause,
  PendingApproval,
  PolicyConfiguration,
  ReplayProgress,
  ReplayReport,
  RunHeader,
  RunStatus,
  UnknownOutcome,
  UsageGroups,
  UsageReport,
  UsageTotals,
} from '#core';
import type { AREA_PERMISSIONS } from './access/areas.js';

/** The parts of the console that show other people's activity, each behind its own permission. */
export type ConsoleArea = keyof typeof AREA_PERMISSIONS;

/** Who is signed in, what they hold, and which areas are open to them. */
export interface ConsoleViewer {
  readonly id: string;
  readonly tenantId?: string;
  readonly permissions: readonly string[];
  readonly areas: readonly ConsoleArea[];
}

/** The catalogue, with the tools that are paused for the viewer's tenant. */
export interface ConsoleCatalogue extends Catalogue {
  readonly paused: readonly PausedTool[];
}

/** A run with a write whose outcome has to be settled. */
export interface UnsettledRun extends RunHeader {
  readonly unknownOutcome: UnknownOutcome;
}

/** An unknown outcome, with its input only for those who can settle it. */
export type ShownOutcome = Omit<UnknownOutcome, 'input'> & Partial<Pick<UnknownOutcome, 'input'>>;

type UnknownItem = AttentionItem & { readonly kind: 'unknown-outcome' };

/** Something that needs a person, as a viewer may see it. */
export type ShownItem =
  | Exclude<AttentionItem, UnknownItem>
  | (Omit<UnknownItem, 'outcome'> & { readonly outcome: ShownOutcome });

/** What one run needs a person for. */
export interface RunStanding {
  readonly items: readonly ShownItem[];
  readonly waitsFor: readonly (Pick<
    Approval,
    'approvalId' | 'kind' | 'toolName' | 'permissions'
  > & {
    readonly mayOpen: boolean;
  })[];
}

/** The pauses that concern a viewer, and the tools that can be paused. */
export interface Pauses {
  readonly items: readonly Pause[];
  readonly toolNames: readonly string[];
}

/** A call that a run waits on. A confirmation also says what is to be confirmed. */
export type WaitingCall = PendingApproval &
  Partial<Pick<Approval, 'summary' | 'input' | 'reasons' | 'authority'>>;

/** What the requester, or the bearer of the challenge token, learns of a run. */
export interface RunResult {
  readonly workflowRunId: string;
  readonly status: RunStatus;
  /** Once completed. */
  readonly result?: unknown;
  readonly failure?: FailureSummary;
  /** While it is suspended. */
  readonly approvals?: readonly WaitingCall[];
}

/** One tenant's usage. `groups` is the number of rows before any were left out. */
export interface ConsoleUsage extends Omit<UsageReport, 'rows'> {
  readonly rows: readonly (UsageTotals &
    Partial<
      UsageGroups['day'] &
        UsageGroups['operation'] &
        UsageGroups['model'] &
        UsageGroups['principal']
    >)[];
  readonly groups: number;
}

/** How the replica that answers is, and how many earlier secrets it still believes. */
export interface SystemStatus {
  readonly health: Health['toolgate'];
  readonly oldSecrets?: number;
}
/** The policy that is in force. One that is code has no `configuration`. */
export interface RunningPolicy {
  readonly configuration?: PolicyConfiguration;
}

/** One line of the answer to a replay. The last has `report` or `error`. */
export type ReplayLine =
  { progress: ReplayProgress } | { report: ReplayReport } | { error: string };
