import type { Principal } from './principal.js';
import type { ToolSecurity } from './tool-security.js';
import type { Attributes } from '../shared/types.js';

/** The moments at which policy is asked. */
export const EnforcementPoint = {
  BEFORE_TOOL_EXPOSURE: 'BEFORE_TOOL_EXPOSURE',
  BEFORE_TOOL_EXECUTION: 'BEFORE_TOOL_EXECUTION',
  BEFORE_TOOL_RESULT_REINJECTION: 'BEFORE_TOOL_RESULT_REINJECTION',
  BEFORE_PROVIDER_INVOCATION: 'BEFORE_PROVIDER_INVOCATION',
  BEFORE_RESPONSE_RETURN: 'BEFORE_RESPONSE_RETURN',
  BEFORE_WORKFLOW_RESUME: 'BEFORE_WORKFLOW_RESUME',
} as const;
export type EnforcementPoint = keyof typeof EnforcementPoint;

/** A call that policy has decided before. */
export interface PastCall {
  readonly workflowRunId: string;
  readonly toolName: string;
  /** Its valid input, as JSON data. */
  readonly input: unknown;
  readonly decision:
    | 'allowed'
    | 'denied'
    | 'waiting'
    | 'approved'
    | 'confirmed'
    | 'rejected'
    | 'withdrawn'
    | 'expired'
    | 'cancelled';
  /** `not-run` includes a call that still may. */
  readonly outcome: 'done' | 'failed' | 'pending' | 'unknown' | 'not-run';
}

/** What a policy decides on. */
export interface PolicyContext {
  readonly enforcementPoint: EnforcementPoint;
  readonly workflowRunId: string;
  readonly operationName: string;
  readonly principal: Principal | undefined;
  readonly attributes: Attributes;
  readonly conversationId?: string;
  /** The earlier calls of the conversation and of this run, oldest first. */
  readonly history: readonly PastCall[];
  /** The run or its conversation has read text that anyone could have written. */
  readonly sawUntrusted: boolean;
  /** At the three tool gates. */
  readonly toolName?: string;
  /** At the three tool gates. Absent for a tool without metadata. */
  readonly toolSecurity?: ToolSecurity;
  /** At execution and reinjection: the validated input, as the tool gets it. */
  readonly input?: unknown;
  /** At reinjection, the result as JSON data or text. Before a response returns, the answer. */
  readonly result?: unknown;
  /** At reinjection: `result` is the message of a failure. */
  readonly isError?: boolean;
  /** At reinjection: a person approved the call. */
  readonly approved?: boolean;
  /** At reinjection: the requester confirmed the call. */
  readonly confirmed?: boolean;
  /** The provider's name in the options. Absent in a run that has no model. */
  readonly providerName?: string;
  readonly modelName?: string;
}
