/** An error as an operator is shown it. Its message can hold anything, so it is content. */
export interface ErrorSummary {
  /** The error's class. */
  readonly name: string;
  /** With the messages of its causes, and cut to 2,000 characters. */
  readonly message: string;
}

const MAX_MESSAGE_LENGTH = 2000;
const MAX_NAME_LENGTH = 100;
const MAX_CAUSES = 3;
const FRAME = /^ {4}at \S/;

/** Any value can be thrown, and reading it can throw again. */
export function summarizeError(error: unknown): ErrorSummary {
  try {
    let text = messageOf(error);
    for (let [cause, depth] = [causeOf(error), 0]; cause && depth < MAX_CAUSES; depth++) {
      text += `\nCaused by ${nameOf(cause)}: ${messageOf(cause)}`;
      cause = causeOf(cause);
    }
    const cut = text.length > MAX_MESSAGE_LENGTH ? `${text.slice(0, MAX_MESSAGE_LENGTH)}…` : text;
    return { name: nameOf(error), message: cut.toWellFormed() };
  } catch {
    return { name: 'Error', message: '' };
  }
}

function causeOf(error: unknown): unknown {
  return (error as Error | null | undefined)?.cause;
}

/** Many libraries leave `name` as `Error`, or as `error`. */
export function nameOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return typeof error;
  const { name, constructor } = error as Partial<Error>;
  const isOwn = typeof name === 'string' && !/^(error)?$/i.test(name);
  return (isOwn ? name : constructor?.name || 'Error').slice(0, MAX_NAME_LENGTH).toWellFormed();
}

function messageOf(error: unknown): string {
  const message = typeof error === 'object' ? (error as Error | null)?.message : error;
  return typeof message === 'string' || typeof message === 'number' ? String(message) : '';
}

/**
 * The frames of an error's stack, each on a new line. A message can have lines that look like
 * frames, so there are none unless it is clear where the message ends.
 */
export function stackFrames(error: unknown): string {
  const { stack, message } = (error ?? {}) as Partial<Error>;
  if (typeof stack !== 'string' || typeof message !== 'string') return '';
  const header = /^[\w$]+(?: \[\w+\])?/.exec(stack)?.[0];
  const start = [`${header}: ${message}\n`, `${header}\n`].find((each) => stack.startsWith(each));
  if (!start) return '';
  const lines = stack.slice(start.length).split('\n');
  // Some libraries add a cause, with its message, after the frames.
  const end = lines.findIndex((line) => !FRAME.test(line));
  return (end < 0 ? lines : lines.slice(0, end)).map((line) => `\n${line}`).join('');
}
