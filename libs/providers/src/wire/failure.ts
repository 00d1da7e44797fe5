import { ProviderException, type ProviderFailure } from '#core';
import { hintFor } from './hints.js';
import { isFiltered, isOverflow } from './error-wording.js';
import { fieldsOf, textOf, type Fields } from './json.js';

/** An error as a service reported it, in an HTTP response or inside a successful one. */
export interface ReportedError {
  readonly status?: number;
  /** The body, or its `error` field. */
  readonly body: unknown;
  readonly header?: (name: string) => string | null | undefined;
  readonly cause?: unknown;
}

/** A provider's code, if it looks like one. Anything else may quote a prompt or a key. */
export function safeCode(value: unknown): string | undefined {
  return typeof value === 'string' && /^[a-z][a-z0-9_.]{1,63}$/i.test(value) ? value : undefined;
}

/** Finds the error object in any of its wrappings. Gemini's is in an array. */
export function errorFields(body: unknown): Readonly<Fields> {
  if (typeof body === 'string') return { message: body };
  const fields = fieldsOf(Array.isArray(body) ? body[0] : body);
  const { error, ...beside } = fields;
  // A gateway may put only the status's name there, and what went wrong beside it.
  if (typeof error === 'string' && error) {
    return { ...beside, message: `${error} ${textOf(beside.message)}`.trim() };
  }
  return error ? errorFields(error) : fields;
}

/** Fields in which an error repeats the request or the model's output, which may say anything. */
const ECHOES = new Set(['input', 'failed_generation', 'flagged_input', 'requestBodyValues']);

/** The start of all that an error says, for matching only. */
export function errorText(body: unknown): string {
  const fields = errorFields(body);
  const said = { message: fields.message, ...fields };
  const ownWords = (name: string, value: unknown) => (ECHOES.has(name) ? undefined : value);
  return JSON.stringify(said, ownWords).slice(0, 4096);
}

/** Errors inside a stream have a type and no status. */
const STATUS_BY_CODE: readonly [RegExp, number][] = [
  [/authentication|permission|invalid_api_key/, 401],
  [/rate_limit|throttl/i, 429],
  [/timeout/, 504],
  [/invalid|not_found|too_large|content_filter|policy|context_length|image/, 400],
];

const EXHAUSTED =
  /insufficient_quota|billing_error|billing_hard|spend_limit|exceeded_current_quota|credit balance is too low/;

function classify(status: number, text: string): ProviderFailure {
  if (status === 401) return 'authentication';
  if (status === 408 || status === 504) return 'timeout';
  if (status === 429) return 'rate-limit';
  if (isFiltered(text)) return 'refused';
  if (status === 403) return 'authentication';
  if (status === 413 || isOverflow(text)) return 'context-length';
  if (/API_KEY_INVALID|API key not valid/.test(text)) return 'authentication';
  return status === 409 || status >= 500 ? 'unavailable' : 'bad-request';
}

/** Types a reported error. Its wording is read, and never copied into the message. */
export function reportedFailure({ status, body, header, cause }: ReportedError): ProviderException {
  const error = errorFields(body);
  const text = errorText(error);
  const code = [fieldsOf(error.details).error_code, error.code, error.type, error.status]
    .map(safeCode)
    .find(Boolean);
  const advice = header?.('x-should-retry');
  const retryable = advice === 'true' || advice === 'false' ? advice === 'true' : undefined;
  const details = {
    status,
    code,
    cause: cause ?? body,
    retryAfterMs: header && retryAfterMs(header),
  };
  if (status === 402 || EXHAUSTED.test(text)) {
    const hint = "The account's quota or credit is used up.";
    return new ProviderException('rate-limit', { ...details, hint, retryable: retryable ?? false });
  }
  const labels = `${code} ${textOf(error.type)}`;
  const effectiveStatus =
    status ??
    [error.status_code, error.code].map(Number).find((n) => n >= 400 && n < 600) ??
    STATUS_BY_CODE.find(([pattern]) => pattern.test(labels))?.[1] ??
    500;
  const failure = classify(effectiveStatus, text);
  // These two say what is wrong, and the words that they share with other mistakes would mislead.
  const plain = failure === 'refused' || failure === 'context-length';
  const hint = plain ? undefined : hintFor(effectiveStatus, text);
  return new ProviderException(failure, { ...details, hint, retryable });
}

function retryAfterMs(header: NonNullable<ReportedError['header']>): number | undefined {
  const decimal = /^\d+(\.\d+)?$/;
  const milliseconds = header('retry-after-ms') ?? '';
  if (decimal.test(milliseconds)) return Number(milliseconds);
  const after = header('retry-after') ?? '';
  if (decimal.test(after)) return Number(after) * 1000;
  const date = after.endsWith('GMT') ? Date.parse(after) : NaN;
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now());
}

const TIMEOUT_CODES = /^(ETIMEDOUT|UND_ERR_\w+_TIMEOUT)$/;

/** Types an error that no service reported, by the system error code among its causes. */
export function connectionFailure(cause: unknown, streaming: boolean): ProviderException {
  let code: string | undefined;
  let link = cause as { code?: unknown; cause?: unknown } | undefined;
  for (let depth = 0; link && depth < 8; depth++, link = link.cause as typeof link) {
    if (link instanceof ProviderException) return link;
    if (fieldsOf(link).name === 'SyntaxError') {
      return new ProviderException('invalid-response', { cause, hint: 'It was not valid JSON.' });
    }
    if (/^Proxy .*\(407\)/.test(textOf(fieldsOf(link).message))) {
      const hint = 'The proxy wants credentials: put them in its URL.';
      return new ProviderException('connection', { cause, hint, retryable: false });
    }
    code ??= safeCode(link.code);
  }
  if (code && /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(code)) {
    const hint = 'Its TLS certificate is not trusted; see NODE_EXTRA_CA_CERTS.';
    return new ProviderException('connection', { code, cause, hint, retryable: false });
  }
  if (code && TIMEOUT_CODES.test(code)) return new ProviderException('timeout', { code, cause });
  return new ProviderException(streaming ? 'incomplete-stream' : 'connection', { code, cause });
}
