import type { AttemptReport } from '../../journal/write-outcomes.js';
import { summarizeError } from '../../shared/errors/describe-error.js';
import { UsageException } from '../../shared/errors/usage-exception.js';
import type { Outcome } from '../../state/entries.js';
import type { Tool } from '../../declare/tool.js';
import { isToolResult } from '../../declare/tool-result.js';
import { sendable } from '../../shared/values/sendable.js';
import type { LeasedRun } from '../leased-run.js';

/** How a tool's code ended. */
export type Ending =
  | { readonly kind: 'success'; readonly value: unknown; readonly cause?: unknown }
  | { readonly kind: 'pending'; readonly timeoutMs: number; readonly cause?: undefined }
  | Failure;

export interface Failure {
  /** Only `refused` says that nothing happened. */
  readonly kind: 'refused' | 'transient' | 'unclassified';
  /** Safe for the model. */
  readonly message: string;
  readonly cause?: unknown;
  /** What the handler threw, if a filter or an interceptor has put this in its place. */
  readonly thrown?: unknown;
  /** It came as a `ToolResult`, so its author knew what it says about a write. */
  readonly explicit?: true;
}

const MAX_MESSAGE_LENGTH = 4000;
const TRANSIENT_STATUSES = new Set([408, 502, 503, 504]);

/** Nest's `HttpException`, known by its shape because core imports no Nest. */
interface HttpError extends Error {
  getStatus(): number;
  getResponse(): unknown;
}

function isHttpError(error: unknown): error is HttpError {
  const candidate = error as Partial<HttpError> | null | undefined;
  return typeof candidate?.getStatus === 'function' && typeof candidate.getResponse === 'function';
}

function messageOf(error: HttpError): string {
  const detail = (error.getResponse() as { message?: unknown } | null)?.message;
  return Array.isArray(detail)
    ? detail.filter((each) => typeof each === 'string').join('; ')
    : error.message;
}

export function classifyValue(value: unknown): Ending {
  if (!isToolResult(value)) return { kind: 'success', value };
  if (value.type === 'SUCCESS') return { kind: 'success', value: value.value };
  if (value.type === 'PENDING') {
    const { timeoutMs } = value;
    if (Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs < 1e13)
      return { kind: 'pending', timeoutMs };
    const cause = new UsageException('ToolResult.Pending needs a timeoutMs of 1 or more.');
    return { kind: 'unclassified', message: 'The tool failed.', cause };
  }
  const { type, message, cause } = value;
  return {
    kind: type === 'TRANSIENT_FAILURE' ? 'transient' : 'refused',
    message: type === 'INVALID_INPUT' ? `Invalid input: ${message}` : message,
    cause,
    explicit: true,
  };
}

export function classifyThrown(cause: unknown): Ending {
  if (isToolResult(cause)) return classifyValue(cause);
  const status = isHttpError(cause) ? cause.getStatus() : 0;
  const isClientError = status >= 400 && status < 500;
  const message = isClientError ? messageOf(cause as HttpError) : 'The tool failed.';
  if (TRANSIENT_STATUSES.has(status)) return { kind: 'transient', message, cause };
  return { kind: isClientError ? 'refused' : 'unclassified', message, cause };
}

/** Lets the `classifyError` option have its say on an error that no `ToolResult` has explained. */
export async function reclassify(ending: Ending, tool: Tool, run: LeasedRun): Promise<Ending> {
  const { classifyError } = run.context;
  if (!classifyError || !('message' in ending) || ending.explicit) return ending;
  try {
    const said: unknown = await classifyError(ending.cause, { toolName: tool.name });
    if (said === undefined) return ending;
    const classified = isToolResult(said) && classifyValue(said);
    if (!classified || !('explicit' in classified))
      throw new UsageException('classifyError must return a failed ToolResult, or nothing.');
    return { ...classified, cause: classified.cause ?? ending.cause, thrown: ending.cause };
  } catch (error) {
    run.reportError(tool, error);
    return ending;
  }
}

/** What a guard or a pipe said, if what it threw is a "no" and not an outage. */
export function refusalIn(error: unknown): string | undefined {
  const status = isHttpError(error) ? error.getStatus() : undefined;
  const ending = classifyThrown(error);
  return ending.kind === 'refused' && status !== 429 ? ending.message : undefined;
}

/** What is known of a write that ended so. Nothing if it may or may not have happened. */
export function writeOutcome(
  ending: Ending,
  limits: { maxResultBytes: number },
): Outcome | undefined {
  if (ending.kind === 'success') return successOutcome(ending.value, limits, true);
  return ending.kind === 'refused' ? failureOutcome(ending.message) : undefined;
}

/** What an operator is shown of an ending that leaves a write in doubt. */
export function doubtIn(ending: Ending, endedAt: number | undefined): AttemptReport['doubt'] {
  if (ending.kind !== 'transient' && ending.kind !== 'unclassified') return undefined;
  const thrown = ending.thrown ?? ending.cause;
  const isResult = ending.explicit && (thrown === undefined || isToolResult(thrown));
  const error = isResult ? { name: 'TransientFailure', message: ending.message } : thrown;
  return { endedAt, error: summarizeError(error) };
}

/** Whether someone has said what the ending's error means. Any other may be a bug. */
export function isExplained(ending: Ending): boolean {
  return ending.kind === 'refused' || ending.kind === 'transient';
}

export function failureOutcome(message: unknown): Outcome {
  const text = typeof message === 'string' && message.trim() ? message : 'The tool failed.';
  const cut =
    text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}… [message cut]` : text;
  return { ok: false, content: cut.toWellFormed() };
}

/**
 * Turns a result into text for the model. One that cannot be sent is an error for a read, while a
 * write has still succeeded.
 */
export function successOutcome(
  value: unknown,
  limits: { maxResultBytes: number },
  writes: boolean,
): Outcome {
  const unsendable = (why: string): Outcome =>
    writes
      ? { ok: true, content: `The call succeeded, but its result ${why}` }
      : { ok: false, content: `The result ${why}` };

  let data: unknown;
  try {
    data = sendable(value);
  } catch (error) {
    return unsendable(
      `could not be turned into JSON.${error instanceof UsageException ? ` ${error.message}` : ''}`,
    );
  }
  if (data === undefined) return { ok: true, content: 'The call succeeded and returned nothing.' };
  const isText = typeof data === 'string' && data.trim() !== '';
  const content = isText ? (data as string).toWellFormed() : JSON.stringify(data);
  if (Buffer.byteLength(content) > limits.maxResultBytes) {
    return unsendable(`is larger than the limit of ${limits.maxResultBytes} bytes.`);
  }
  return isText ? { ok: true, content } : { ok: true, content, json: true };
}
