import type { Issue, Path } from '../source.js';

export const MAX_ISSUES = 10;
const MAX_PATH_LENGTH = 120;
const MAX_MESSAGE_LENGTH = 300;

/** One bounded line for each bad field. `subject` names the value as a whole. */
export function problemText(issues: readonly Issue[], subject: string): string {
  const lines = new Set<string>();
  for (const { path, message } of issues) {
    const place = path.length === 0 ? subject : cut(formatPath(path), MAX_PATH_LENGTH);
    const line = `${place}: ${cut(message, MAX_MESSAGE_LENGTH)}`;
    if (lines.size === MAX_ISSUES && !lines.has(line)) {
      lines.add('There are more problems than these.');
      break;
    }
    lines.add(line);
  }
  return [...lines].join('\n');
}

/** Odd keys are quoted, so that a key cannot pose as a line of its own. */
function formatPath(path: Path): string {
  const steps = path.map((key) =>
    typeof key === 'string' && /^[\w$-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
  );
  return steps.join('').replace(/^\./, '');
}

function cut(text: string, length: number): string {
  return (text.length > length ? `${text.slice(0, length)}…` : text).toWellFormed();
}
