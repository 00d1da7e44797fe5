// `toolgate/spi`: what the author of a model provider, a store or a recovery driver needs.

// Model providers
export {
  ProviderException,
  type AssistantMessage,
  type JsonSchema,
  type MessageAttachment,
  type ModelMessage,
  type ModelOutput,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ModelTool,
  type ModelToolCall,
  type ModelToolResult,
  type ProviderFailure,
  type ProviderFailureDetails,
  type ProviderResidency,
  type StopReason,
  type TokenUsage,
  type ToolChoice,
  type ToolMessage,
  type UserMessage,
} from './index.js';

// Stores
export {
  StoreException,
  type AttentionQuery,
  type CheckpointRecord,
  type Commit,
  type CommitChanges,
  type CommitRefusal,
  type ConversationQuery,
  type ConversationRecord,
  type DeliveryRecord,
  type DeliveryStore,
  type DueQuery,
  type EffectRecord,
  type EventRecord,
  type EvidenceQuery,
  type InboxQuery,
  type InboxRecord,
  type JournalRecord,
  type ListenerRecord,
  type PauseKey,
  type PauseRecord,
  type Rekeying,
  type RunEvidence,
  type RunFlag,
  type RunQuery,
  type RunRecord,
  type Share,
  type Store,
  type StoredRun,
  type UsageRecord,
  type UsageSumQuery,
  type WriteRecord,
} from './index.js';

// Recovery drivers
export type { RecoveryDriver, RecoveryHost } from './index.js';
