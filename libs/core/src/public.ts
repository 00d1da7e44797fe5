// What `toolgate` and `toolgate/standalone` export from core: the names in the manual, and the
// types of what they take and give. After a change, run `npm run exports`.

// Tools
export {
  AiTool,
  ApprovalMode,
  AuditDetail,
  CompatibilityMode,
  defineTool,
  FunctionCall,
  FunctionParameter,
  FunctionRequest,
  ManagedNetworkEgress,
  RiskLevel,
  SideEffectLevel,
  ToolExecutionContext,
  ToolResult,
  type AiToolOptions,
  type ErrorClassifier,
  type FunctionCallOptions,
  type FunctionParameterOptions,
  type InputOf,
  type InputType,
  type Settlement,
  type ToolDefinition,
  type ToolLimit,
  type ToolSecurity,
  type ToolSecurityMetadata,
  type Transactions,
} from './index.js';

// Operations and their callers
export {
  ask,
  untrusted,
  Operation,
  OperationInterceptor,
  OperationStream,
  runAs,
  type AiServiceOptions,
  type AnswerOf,
  type AnswerType,
  type AskInput,
  type AskOptions,
  type Attachment,
  type Attributes,
  type OperationDecorator,
  type OperationEvent,
  type OperationOptions,
  type Principal,
  type PrincipalLike,
  type ProposedCalls,
  type RunSummary,
} from './index.js';

// Policy
export {
  always,
  DefaultPolicyEngine,
  defineRule,
  EnforcementPoint,
  PolicyConfiguration,
  PolicyDecision,
  PolicyGuard,
  type ApprovalRequirement,
  type DenyDecision,
  type PolicyContext,
  type PolicyEngine,
  type PolicyFunction,
  type PolicyRule,
  type ReplayChange,
  type ReplayedDecision,
  type ReplayedTool,
  type ReplayOptions,
  type ReplayProgress,
  type ReplayReport,
  type RuleContext,
  type StoppedRuns,
  type UndecidableReason,
  type GateDecision,
} from './index.js';

// Approvals and runs
export {
  Approvals,
  Conversations,
  Runs,
  type Approval,
  type ApprovalOutcome,
  type AuthorityValue,
  type Caller,
  type Conversation,
  type ConversationHeader,
  type EarlierWrite,
  type Exchange,
  type Catalogue,
  type LimitUse,
  type LimitUseQuery,
  type Page,
  type PageRequest,
  type Run,
  type RunHeader,
  type RunFilter,
  type RunStory,
  type StoryCall,
  type StoryContent,
  type StoryStep,
  type ListedRun,
  type RecordedCall,
  type CallOutcome,
  type RunStatus,
  type RunTimeline,
  type SettleOptions,
} from './index.js';

// Usage and upkeep
export type {
  ActorOptions,
  Erasure,
  Health,
  HealthOptions,
  Revocation,
  UsageGroup,
  UsageQuery,
  UsageReport,
  UsageTotals,
} from './index.js';

// Events
export {
  AiListener,
  defineListener,
  Deliveries,
  type Delivery,
  type LifecycleEvent,
  type ListenerContext,
  type ListenerDefinition,
  type ListenerOptions,
} from './index.js';

// Pauses, and what needs a person
export {
  Attention,
  Controls,
  type AttentionItem,
  type AttentionKind,
  type Pause,
  type PauseOptions,
} from './index.js';

// Evidence
export {
  Evidence,
  PolicyDecisionRuntimeEvidenceExporter,
  ToolPermissionRuntimeEvidenceExporter,
  verifyEvidence,
  type Checkpoint,
  type Disclosure,
  type EvidenceFilter,
  type EvidenceRecord,
  type EvidenceReport,
  type EvidenceSource,
  type ProvedCall,
  type VerifyEvidenceOptions,
} from './index.js';

// Options
export type {
  AnswerCache,
  Bounds,
  ModelAlias,
  ModelProvider,
  RecoveryDriver,
  RoutingOptions,
  SharedOptions,
  Store,
  ToolSource,
  ToolgateLogger,
} from './index.js';

// Errors
export {
  ApprovalException,
  ApprovalSuspendedException,
  ConfigurationException,
  EgressDeniedException,
  IntegrityException,
  InvalidRequestException,
  LimitExceededException,
  PauseException,
  PolicyViolationException,
  ProviderException,
  RunInterruptedException,
  RunPausedException,
  RunPendingException,
  RunStateException,
  StoreException,
  summarizeFailure,
  ToolgateException,
  ToolOutcomeUnknownException,
  ToolSourceException,
  UsageException,
  type ConfigurationProblem,
  type Effect,
  type FailureSummary,
  type PendingApproval,
} from './index.js';
