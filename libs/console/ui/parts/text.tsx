/**
 * What would be invisible, pass for a plain space, or reorder its neighbours: controls, format and
 * bidirectional marks, unassigned code points, every other space, fillers and the blank Braille cell.
 */
const HIDDEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\u{1D159}]){1,32})/u;
const ESCAPES: Partial<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function nameOf(character: string): string {
  const hex = character.codePointAt(0)!.toString(16).toUpperCase();
  return ESCAPES[character] ?? `U+${hex.padStart(4, '0')}`;
}

/** Whether any text or key in `value` has a hidden character other than a line break or a tab. */
export function hasHiddenCharacters(value: unknown): boolean {
  if (typeof value === 'string') return HIDDEN.test(value.replaceAll(/\r?\n|\t/g, ''));
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some((entry) => entry.some(hasHiddenCharacters));
}

/** With an element for each part of very large data, a model could freeze the page. */
export function isTooIntricate(text: string): boolean {
  const most = 2000;
  return text.split(/[,\\]/, most).length + text.split(HIDDEN, most).length >= most;
}

/** Writes hidden characters as JSON escapes. */
export function escapeHidden(text: string): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replaceAll(new RegExp(HIDDEN, 'gu'), (run) => run.split('').map(escape).join(''));
}

/** Text from a user, a model or a tool, with each hidden character replaced by its code. */
export function Text({ children }: { children: string }) {
  if (isTooIntricate(children)) return <span class="text">{escapeHidden(children)}</span>;
  return (
    <span class="text">
      {children.split(HIDDEN).map((piece, index) =>
        index % 2 === 0 ? (
          piece
        ) : (
          <>
            <mark class={hasHiddenCharacters(piece) ? 'bad' : 'plain'} title="A hidden character">
              {Array.from(piece, nameOf).join(' ')}
            </mark>
            {piece.includes('\n') && <br />}
          </>
        ),
      )}
    </span>
  );
}
