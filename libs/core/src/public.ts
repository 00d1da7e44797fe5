export type { Approval, ApprovalDecision } from './approvals/approval.js';
export type { Principal, PrincipalLike } from './caller/principal.js';
export { runAs } from './caller/scope.js';
export * from './errors/configuration-exception.js';
export { summarizeFailure, type FailureSummary } from './errors/failure.js';
export * from './errors/policy-exceptions.js';
export * from './errors/provider-exception.js';
export * from './errors/run-exceptions.js';
export * from './errors/store-exceptions.js';
export * from './errors/toolgate-exception.js';
export * from './errors/usage-exception.js';
export * from './evidence/public.js';
export type * from './journal/lifecycle-event.js';
export type { ApprovalStatus } from './journal/run-state.js';
export type * from './model/provider.js';
export type { ModelAlias, ModelPrices, RoutingOptions } from './model/routes.js';
export { ask, type AskInput, type AskOptions, type Attachment } from './operations/ask.js';
export { Operation, type OperationDecorator } from './operations/decorators.js';
export type * from './operations/operation-options.js';
export * from './operations/stream.js';
export * from './policy/context.js';
export { PolicyDecision, type ApprovalRequirement, type DenyDecision } from './policy/decision.js';
export * from './policy/default-policy-engine.js';
export { PolicyConfiguration } from './policy/policy-configuration.js';
export type * from './policy/policy-engine.js';
export { PolicyGuard, type Ruling } from './policy/policy-guard.js';
export type { ReasonCode } from './policy/reason-codes.js';
export * from './policy/rule.js';
export type { CallResult } from './run/results.js';
export * from './runtime/approvals.js';
export type { Catalogue, CatalogueTool } from './runtime/catalogue.js';
export * from './runtime/operation-interceptor.js';
export type {
  ModelTurn,
  Run,
  RunHeader,
  RunTimeline,
  UnknownOutcome,
} from './runtime/run-views.js';
export * from './runtime/runs.js';
export * from './schema/public.js';
export type * from './setup/options.js';
export type * from './store/records.js';
export type * from './store/store.js';
export type { ToolgateLogger } from './support/logger.js';
export type { Page, PageRequest } from './support/page.js';
export {
  AiTool,
  FunctionCall,
  type AiToolOptions,
  type FunctionCallOptions,
} from './tools/decorators.js';
export * from './tools/define-tool.js';
export {
  ApprovalMode,
  AuditDetail,
  CompatibilityMode,
  ManagedNetworkEgress,
  RiskLevel,
  SideEffectLevel,
  type ToolSecurity,
  type ToolSecurityMetadata,
} from './tools/security.js';
export { ToolExecutionContext } from './tools/tool-execution-context.js';
export type * from './tools/tool-options.js';
export { ToolResult, type Settlement } from './tools/tool-result.js';
export type { ToolSource } from './tools/tool.js';
export type * from './types.js';
