/**
 * What would be invisible, pass for a plain space, or reorder its neighbours: controls, format and
 * bidirectional marks, unassigned code points, every other space, fillers and the blank Braille cell.
 */
const HIDDEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\u{1D159}]){1,32})/u;
/** Only the sequences that Unicode lists, whose joiners, selectors and tags can carry nothing else. */
const EMOJI = /(\p{RGI_Emoji}+)/v;
const LAYOUT = /(\r?\n|\t)/;
const MOST_PARTS = 2000;
const ESCAPES: Partial<Record<string, string>> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

function nameOf(character: string): string {
  const hex = character.codePointAt(0)!.toString(16).toUpperCase();
  return ESCAPES[character] ?? `U+${hex.padStart(4, '0')}`;
}

/** Text that is shown as it is, and runs of hidden characters, in turn. */
function split(text: string, shown: readonly RegExp[]): string[] {
  const [pattern, ...others] = shown;
  if (!pattern || !HIDDEN.test(text)) return text.split(HIDDEN);
  const pieces = [''];
  text.split(pattern).forEach((part, index) => {
    const [first, ...rest] = index % 2 === 0 ? split(part, others) : [part];
    pieces.push(`${pieces.pop()}${first}`);
    for (const piece of rest) pieces.push(piece);
  });
  return pieces;
}

/** Whether any text or key in `value` has a hidden character other than a line break or a tab. */
export function hasHiddenCharacters(value: unknown): boolean {
  if (typeof value === 'string') return split(value, [LAYOUT, EMOJI]).length > 1;
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some((entry) => entry.some(hasHiddenCharacters));
}

/** With an element for each part of very large data, a model could freeze the page. */
export function isTooIntricate(text: string): boolean {
  return (
    text.split(/[,\\]/, MOST_PARTS).length + text.split(HIDDEN, MOST_PARTS).length >= MOST_PARTS
  );
}

/** Writes hidden characters as JSON escapes. */
export function escapeHidden(text: string): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replaceAll(new RegExp(HIDDEN, 'gu'), (run) => run.split('').map(escape).join(''));
}

/** Text from a user, a model or a tool, with each hidden character replaced by its code. */
export function Text({ children }: { children: string }) {
  return marked(children, [EMOJI]);
}

/** The same for what is written to be read, such as a comment. Its lines and tabs stay as they are. */
export function Prose({ children }: { children: string }) {
  return marked(children, [LAYOUT, EMOJI]);
}

function marked(text: string, shown: readonly RegExp[]) {
  const pieces = split(text, shown);
  if (pieces.length >= MOST_PARTS) return <span class="text">{escapeHidden(text)}</span>;
  return (
    <span class="text">
      {pieces.map((piece, index) =>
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
