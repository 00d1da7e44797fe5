// What the other libs build on. Users get only the names in `public.ts` and `spi.ts`.
export * from './api/approvals.js';
export * from './api/attention/attention.js';
export * from './api/attention/items.js';
export * from './api/catalogue.js';
export * from './api/controls.js';
export * from './api/describe-origin.js';
export * from './api/describe-tool.js';
export * from './api/limit-use.js';
export * from './api/paused-tools.js';
export type { CatalogueApproval, ToolForecast } from './api/tool-forecast.js';
export * from './api/conversations.js';
export type * from './contracts/conversation.js';
export * from './api/deliveries.js';
export type * from './contracts/delivery-store.js';
export * from './api/direct-calls.js';
export { awake, keepNewToolgatesDormant } from './api/dormant.js';
export * from './api/operation-interceptor.js';
export * from './api/periodic.js';
export type { ListedRun, RunFilter } from './api/run-search.js';
export type { CallOutcome, RecordedCall } from './state/recorded-calls.js';
export { toolsCalledIn } from './journal/called-tools.js';
export type {
  ModelTurn,
  Run,
  RunAction,
  RunHeader,
  RunTimeline,
  UnknownOutcome,
} from './api/run-views.js';
export { isViewsId, runIdFloor } from './journal/run-record.js';
export type { RunStory } from './api/story/story.js';
export type { StoryStep } from './api/story/steps.js';
export type { StoryCall, StoryContent } from './api/story/content.js';
export * from './api/replay.js';
export * from './api/runs.js';
export * from './api/polled-calls.js';
export * from './api/runtime.js';
export { longestGrace } from './api/settle-grace.js';
export * from './api/usage.js';
export { forRequester } from './state/describe.js';
export { RECEIPTS_SETTING, type ActorOptions, type Erasure } from './api/erasure.js';
export * from './api/health.js';
export * from './api/revocation.js';
export type { HeldUp } from './state/held-up.js';
export * from './api/evidence.js';
export * from './api/evidence-exporters.js';
export * from './audit/public.js';
export type {
  Approval,
  ApprovalDecision,
  ApprovalOutcome,
  ApprovalStatus,
  AuthorityValue,
} from './contracts/approval.js';
export { summarizeFailure, type FailureSummary } from './contracts/failure.js';
export type * from './contracts/lifecycle-event.js';
export type * from './contracts/model-provider.js';
export { PolicyConfiguration } from './contracts/policy-configuration.js';
export * from './contracts/policy-context.js';
export {
  PolicyDecision,
  type ApprovalRequirement,
  type DenyDecision,
} from './contracts/policy-decision.js';
export * from './contracts/policy-exceptions.js';
export * from './contracts/principal.js';
export type { ReasonCode } from './contracts/reason-codes.js';
export type { ModelAlias, ModelPrices, RoutingOptions } from './contracts/routes.js';
export * from './contracts/scope.js';
export type * from './contracts/settings.js';
export * from './contracts/store-records.js';
export type * from './contracts/store-keys.js';
export * from './contracts/store-usage.js';
export type * from './contracts/store-controls.js';
export type * from './contracts/store.js';
export {
  ApprovalMode,
  AuditDetail,
  CompatibilityMode,
  ManagedNetworkEgress,
  RiskLevel,
  SideEffectLevel,
  type ToolSecurity,
  type ToolSecurityMetadata,
} from './contracts/tool-security.js';
export type * from './contracts/transactions.js';
export * from './contracts/usage.js';
export * from './declare/ask.js';
export * from './declare/define-tool.js';
export * from './declare/listener.js';
export * from './declare/method-tool.js';
export * from './declare/operation-decorators.js';
export type * from './declare/operation-options.js';
export * from './declare/operation.js';
export * from './declare/stream.js';
export * from './declare/tool-decorators.js';
export { ToolExecutionContext } from './declare/tool-execution-context.js';
export type * from './declare/tool-options.js';
export { ToolResult, type ErrorClassifier, type Settlement } from './declare/tool-result.js';
export { receiptsSql } from './runner/transactions/receipt-sql.js';
export * from './declare/tool.js';
export { untrusted, type Untrusted } from './declare/untrusted.js';
export { parseEvidence } from './journal/evidence-chain.js';
export * from './policy/default-policy-engine.js';
export { GATES } from './policy/gates.js';
export type * from './policy/policy-engine.js';
export { PolicyGuard, type GateDecision } from './policy/policy-guard.js';
export * from './policy/rule.js';
export * from './registry/application.js';
export { suggest } from './registry/diagnostics.js';
export { hostOptionsCheck } from './registry/known-options.js';
export type * from './registry/options.js';
export type { CallResult } from './runner/results.js';
export * from './schema/index.js';
export type * from './schema/schema.js';
export { FIRST_RING } from './shared/crypto/rings.js';
export * from './shared/errors/configuration-exception.js';
export * from './shared/errors/provider-exception.js';
export * from './shared/errors/run-exceptions.js';
export * from './shared/errors/store-exceptions.js';
export * from './shared/errors/toolgate-exception.js';
export * from './shared/errors/usage-exception.js';
export * from './shared/logger.js';
export { versionsOf } from './shared/metadata.js';
export { optionCheck } from './shared/option-names.js';
export type { Page, PageRequest } from './shared/page.js';
export * from './shared/time.js';
export type * from './shared/types.js';
export * from './shared/values/canonical.js';
export { markAsReceived } from './shared/values/sendable.js';
