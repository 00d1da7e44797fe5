export type { Approval, ApprovalDecision } from './contracts/approval.js';
export type { Principal, PrincipalLike } from './contracts/principal.js';
export { runAs } from './contracts/scope.js';
export * from './shared/errors/configuration-exception.js';
export { summarizeFailure, type FailureSummary } from './contracts/failure.js';
export * from './contracts/policy-exceptions.js';
export * from './shared/errors/provider-exception.js';
export * from './shared/errors/run-exceptions.js';
export * from './shared/errors/store-exceptions.js';
export * from './shared/errors/toolgate-exception.js';
export * from './shared/errors/usage-exception.js';
export * from './audit/public.js';
export type * from './contracts/lifecycle-event.js';
export type { ApprovalStatus } from './state/run-state.js';
export type * from './contracts/model-provider.js';
export type { ModelAlias, ModelPrices, RoutingOptions } from './contracts/routes.js';
export { ask, type AskInput, type AskOptions, type Attachment } from './declare/ask.js';
export { Operation, type OperationDecorator } from './declare/operation-decorators.js';
export type * from './declare/operation-options.js';
export * from './declare/stream.js';
export * from './contracts/policy-context.js';
export {
  PolicyDecision,
  type ApprovalRequirement,
  type DenyDecision,
} from './contracts/policy-decision.js';
export * from './policy/default-policy-engine.js';
export { PolicyConfiguration } from './policy/policy-configuration.js';
export type * from './policy/policy-engine.js';
export { PolicyGuard, type Ruling } from './policy/policy-guard.js';
export type { ReasonCode } from './contracts/reason-codes.js';
export * from './policy/rule.js';
export type { CallResult } from './runner/results.js';
export * from './api/approvals.js';
export type { Catalogue, CatalogueTool } from './api/catalogue.js';
export * from './api/operation-interceptor.js';
export type { ModelTurn, Run, RunHeader, RunTimeline, UnknownOutcome } from './api/run-views.js';
export * from './api/runs.js';
export * from './schema/public.js';
export type * from './registry/options.js';
export type * from './contracts/store-records.js';
export type * from './contracts/store.js';
export type { ToolgateLogger } from './shared/logger.js';
export type { Page, PageRequest } from './shared/page.js';
export {
  AiTool,
  FunctionCall,
  type AiToolOptions,
  type FunctionCallOptions,
} from './declare/tool-decorators.js';
export * from './declare/define-tool.js';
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
export { ToolExecutionContext } from './declare/tool-execution-context.js';
export type * from './declare/tool-options.js';
export { ToolResult, type Settlement } from './declare/tool-result.js';
export type { ToolSource } from './declare/tool.js';
export type * from './shared/types.js';
