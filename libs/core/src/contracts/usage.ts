import type { TokenUsage } from './model-provider.js';

/** What a run has used. */
export interface RunUsage extends TokenUsage {
  /** In the currency of the aliases' `prices`. Absent unless every model used has prices. */
  readonly cost?: number;
}

export const NO_USAGE: TokenUsage = Object.freeze({
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  reasoningTokens: 0,
});
