/** Lookaround, named groups, backreferences, word boundaries, and JavaScript's own escapes. */
const UNCOMMON = /\(\?[^:]|\\[\dbBkpPc]|\\u\{|\[\^?\]/;

/** The pattern, if it keeps to what the regular expressions of other languages have too. */
export function commonPattern(source: string): string | undefined {
  return UNCOMMON.test(source.replaceAll('\\\\', '_')) ? undefined : source;
}

const SHORTHANDS: Readonly<Record<string, string>> = { '\\d': '0-9', '\\w': 'A-Za-z0-9_' };
const TOKEN = /\[(?:\\.|[^\\\]])*\]?|\\.|\(\?:|\{\d+(?:,\d*)?\}|[^]/g;
const REPETITION = /^(?:[?*+]|\{\d{1,2}(?:,\d{0,2})?\})$/;
const LITERAL = /^(?:[\w !#%&',/:;<=>@`~-]|\\[$()*+.?[\]^{|}])$/;

/**
 * The same pattern in the few constructs from which llama.cpp makes a sound grammar, if it can be
 * written so. That grammar covers the whole of the JSON text between the quotes, so the pattern
 * must be anchored, and must match no character that JSON escapes.
 */
export function grammarPattern(source: string): string | undefined {
  const [first, ...tokens] = source.match(TOKEN) ?? [];
  if (first !== '^' || tokens.pop() !== '$') return undefined;
  let written = '';
  /** What a repetition would repeat, if one may come next. */
  let last = '';
  const groupStarts: number[] = [];
  for (const token of tokens) {
    let piece: string | undefined = token;
    if (token === '(' || token === '(?:') {
      groupStarts.push(written.length);
      [piece, last] = ['(', ''];
    } else if (token === ')' || token === '|') {
      // Outside a group, each side of a bar has only one of the anchors.
      if (groupStarts.length === 0) return undefined;
      last = token === ')' ? `${written.slice(groupStarts.pop())})` : '';
    } else if (REPETITION.test(token)) {
      if (!canRepeat(last, token)) return undefined;
      last = '';
    } else {
      piece = atom(token);
      if (!piece) return undefined;
      last = piece;
    }
    written += piece;
  }
  return written && groupStarts.length === 0 ? `^${written}$` : undefined;
}

/** Counted groups multiply the grammar's rules, and repeating nothing makes it left-recursive. */
function canRepeat(repeated: string, repetition: string): boolean {
  if (!repeated.startsWith('(') || repetition === '?') return repeated !== '';
  return !repetition.startsWith('{') && !new RegExp(`^${repeated}$`).test('');
}

function atom(token: string): string | undefined {
  if (token.startsWith('[')) return characterClass(token);
  if (Object.hasOwn(SHORTHANDS, token)) return `[${SHORTHANDS[token]}]`;
  const plain = token.replace(/^\\([/-])$/, '$1');
  return LITERAL.test(plain) ? plain : undefined;
}

const ASCII = Array.from({ length: 128 }, (_, code) => String.fromCharCode(code));
const RANGES = [/0123456789/, /A[B-Y]{24}Z/, /a[b-y]{24}z/];

/** Lists the members of a class anew, which leaves no escapes. */
function characterClass(token: string): string | undefined {
  if (!/^\[(?!\^)(?:\\[dw\W]|[ -[^-~])+\]$/.test(token) || /[^ -~]/.test(token)) return undefined;
  const matcher = new RegExp(token);
  let members = ASCII.filter((character) => matcher.test(character)).join('');
  if (/["\\[\]]/.test(members)) return undefined;
  // A hyphen is itself only at the end.
  const hyphen = members.includes('-') ? '-' : '';
  members = members.replace('-', '');
  for (const range of RANGES) members = members.replace(range, (all) => `${all[0]}-${all.at(-1)}`);
  return members.startsWith('^') ? undefined : `[${members}${hyphen}]`;
}
