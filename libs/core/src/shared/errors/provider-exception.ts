import { ToolgateException } from './toolgate-exception.js';

/** How a model request failed. */
export type ProviderFailure =
  | 'authentication'
  | 'bad-request'
  | 'context-length'
  | 'rate-limit'
  | 'unavailable'
  | 'connection'
  | 'timeout'
  | 'incomplete-stream'
  | 'invalid-response'
  | 'truncated'
  | 'refused'
  | 'invalid-answer';

export const PROVIDER_FAILURES: Record<ProviderFailure, string> = {
  authentication: 'The provider refused the credentials',
  'bad-request': 'The provider refused the request',
  'context-length': "The request is larger than the model's context window",
  'rate-limit': 'The provider is limiting requests',
  unavailable: 'The provider reported a failure on its side',
  connection: 'The provider could not be reached',
  timeout: 'The provider did not answer in time',
  'incomplete-stream': "The provider's stream ended before the reply did",
  'invalid-response': "The provider's reply could not be understood",
  truncated: "The model's reply was cut off at the token limit; raise maxTokens",
  refused: 'The model refused to answer',
  'invalid-answer': 'The model gave no usable answer, even when it was asked again',
};

const RETRYABLE = new Set<ProviderFailure>([
  'rate-limit',
  'unavailable',
  'connection',
  'timeout',
  'incomplete-stream',
]);

/** What is known about a failed model request. */
export interface ProviderFailureDetails extends ErrorOptions {
  /** The HTTP status. */
  readonly status?: number;
  /** The provider's machine-readable error code. Never free text, which may quote a prompt. */
  readonly code?: string;
  /** Advice written by the adapter. */
  readonly hint?: string;
  /** Whether the same request may succeed later. By default this follows from the failure. */
  readonly retryable?: boolean;
  /** How long the provider asked to be left alone. */
  readonly retryAfterMs?: number;
}

/** A model gave no usable reply. The run loses nothing, and can be resumed. */
export class ProviderException extends ToolgateException {
  static override readonly kind = 'ProviderException';

  readonly status?: number;
  readonly code?: string;
  readonly retryable: boolean;
  readonly retryAfterMs?: number;
  /** The provider's name in the options. */
  provider?: string;
  model?: string;

  constructor(
    readonly failure: ProviderFailure,
    details: ProviderFailureDetails = {},
  ) {
    const facts = [details.status && `HTTP ${details.status}`, details.code].filter(Boolean);
    const summary =
      PROVIDER_FAILURES[failure] + (facts.length > 0 ? ` (${facts.join(', ')}).` : '.');
    super(details.hint ? `${summary} ${details.hint}` : summary, details);
    this.status = details.status;
    this.code = details.code;
    this.retryable = details.retryable ?? RETRYABLE.has(failure);
    this.retryAfterMs = details.retryAfterMs;
  }
}
