import { Writable } from 'node:stream';

/** Controls, line separators, and invisible characters such as those that reverse text. */
const HIDDEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

const escape = (character: string) =>
  character
    .split('')
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .join('');

/** Makes text from a user, a model or a file safe for one line of a terminal. */
export const visible = (text: string) => text.replace(HIDDEN, escape);

const visibleLines = (text: string) => `${text.split('\n').map(visible).join('\n')}\n`;

const writeOut = process.stdout.write.bind(process.stdout);
const writeError = process.stderr.write.bind(process.stderr);
// Each write reports its own failure; without a listener the event would also end the process.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** The real standard output, whatever `divertStdout` has done. */
export const stdout = () =>
  new Writable({
    writev: (chunks, done) => writeOut(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
  });

/** A reader such as `head` has seen enough. That is no failure. */
export function ignoreClosedPipe(error: unknown): void {
  if ((error as NodeJS.ErrnoException).code !== 'EPIPE') throw error;
}

export function print(text: string): Promise<void> {
  return new Promise<void>((resolve, reject) =>
    writeOut(visibleLines(text), (error) => (error ? reject(error) : resolve())),
  ).catch(ignoreClosedPipe);
}

/** The escapes that `print` adds are JSON's own, so the value reads back unchanged. */
export const printJson = (value: unknown) => print(JSON.stringify(value, null, 2));

export function warn(text: string): void {
  writeError(visibleLines(text));
}

export const flush = () => new Promise((resolve) => writeError('', resolve));

/** Sends what other code prints to standard error, so that it cannot spoil the output. */
export function divertStdout(): void {
  process.stdout.write = writeError;
}

type Cell = string | number | undefined;

/** Aligns rows in columns. An absent value is a dash. */
export function table(rows: readonly (readonly Cell[])[], indent = ''): string {
  const cells = rows.map((row) => row.map((cell) => visible(String(cell ?? '-'))));
  const widths: number[] = [];
  for (const row of cells) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  const align = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column]!));
  return cells.map((row) => indent + align(row).join('  ').trimEnd()).join('\n');
}

let statusShownAt = 0;

/** Tells of progress: on one line of a terminal, and now and then in a log. Nothing clears the line. */
export function showStatus(text: string | undefined): void {
  const { isTTY } = process.stderr;
  if (text === undefined && isTTY) writeError('\r\x1b[K');
  if (text === undefined || Date.now() - statusShownAt < (isTTY ? 100 : 5000)) return;
  statusShownAt = Date.now();
  writeError(isTTY ? `\r\x1b[K${visible(text)}` : visibleLines(text));
}
