const POSIX_CLASSES: Partial<Record<string, string>> = {
  alnum: 'A-Za-z0-9',
  alpha: 'A-Za-z',
  ascii: '\\x00-\\x7f',
  blank: ' \\t',
  cntrl: '\\x00-\\x1f\\x7f',
  digit: '0-9',
  graph: '!-~',
  lower: 'a-z',
  print: ' -~',
  punct: '!-\\/:-@\\[-`{-~',
  space: ' \\t\\n\\v\\f\\r',
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};

const ESCAPE = String.raw`\\(?:[pPxu]\{[^}]*\}|[pP][A-Z]|[^])`;
const POSIX_CLASS = String.raw`\[:\^?\w+:\]`;
const CLASS = String.raw`\[(?:${ESCAPE}|${POSIX_CLASS}|[^\]\\])*\]`;
const TOKENS = new RegExp(String.raw`${ESCAPE}|${CLASS}|\{\d*,?\d*\}|\(\?P<|[^]`, 'gu');
const CLASS_TOKENS = new RegExp(`${ESCAPE}|${POSIX_CLASS}|[^]`, 'gu');

/** Escapes that stand for many characters, and so cannot be an end of a range. */
const MANY = /^(\\[dswp]|\[:)/i;

/** Compiles a pattern. One such as `[\w-.]\_` is legal only outside Unicode mode. */
export function toRegExp(pattern: string): RegExp {
  return compiled(pattern, 'u') ?? new RegExp(pattern);
}

export function compiles(pattern: string): boolean {
  return Boolean(compiled(pattern, 'u') ?? compiled(pattern, ''));
}

/**
 * A pattern written for Python, Ruby, Go, Rust or PCRE, in a form that `toRegExp` reads as its
 * author meant. Outside Unicode mode JavaScript takes whatever it does not know as plain letters,
 * so that `\A` would match an A. Gives undefined where the engines disagree, or JavaScript lacks
 * the feature.
 */
export function fromForeign(pattern: string): string | undefined {
  if (compiled(pattern, 'u')) return pattern;
  const translation = new Translation();
  const unicode = translation.of(pattern);
  if (translation.isUnclear || !compiled(unicode, 'u')) return undefined;
  return translation.needsUnicode || !compiled(pattern, '') ? unicode : pattern;
}

function compiled(pattern: string, flags: string): RegExp | undefined {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return undefined;
  }
}

class Translation {
  /** Whether the pattern as written would be misread outside Unicode mode. */
  needsUnicode = false;
  isUnclear = false;
  private hasBracketInClass = false;

  of(pattern: string): string {
    this.needsUnicode = /[\u{10000}-\u{10ffff}]/u.test(pattern);
    return pattern.replace(TOKENS, (token) => {
      if (token === '\\A') return this.changed('^');
      if (token === '\\z' || token === '\\Z') return this.changed('$');
      if (token === '(?P<') return this.changed('(?<');
      if (token.startsWith('\\')) return this.escape(token, false);
      if (token.startsWith('[') && token.length > 1) return this.characterClass(token);
      // `{,3}` is a count in some engines and text in others. `[a[b]]` may be one nested class.
      if (token.startsWith('{,') || (token === ']' && this.hasBracketInClass))
        this.isUnclear = true;
      return /^(\{\}?|[}\]])$/.test(token) ? token.replace(/./g, '\\$&') : token;
    });
  }

  private characterClass(written: string): string {
    const opening = written.startsWith('[^') ? '[^' : '[';
    const tokens = written.slice(opening.length, -1).match(CLASS_TOKENS) ?? [];
    // Elsewhere `[]a]` holds a bracket, and `&&` may intersect two classes.
    if (tokens.length === 0 || written.includes('&&')) this.isUnclear = true;
    const members = tokens.map((token, index) => {
      if (token.startsWith('\\')) return this.escape(token, true);
      if (token.startsWith('[:')) {
        const range = POSIX_CLASSES[token.slice(2, -2)];
        if (typeof range !== 'string') this.isUnclear = true;
        return this.changed(String(range));
      }
      if (token === '[') this.hasBracketInClass = true;
      const neighbours = [tokens[index - 1] ?? '', tokens[index + 1] ?? ''];
      return token === '-' && neighbours.some((each) => MANY.test(each)) ? '\\-' : token;
    });
    return `${opening}${members.join('')}]`;
  }

  private escape(token: string, inClass: boolean): string {
    const escaped = token.slice(1);
    if (/^[pP][A-Z]$/.test(escaped)) return this.changed(`\\${escaped[0]}{${escaped[1]}}`);
    if (/^[xu]\{/.test(escaped)) return this.changed(`\\u${escaped.slice(1)}`);
    if (/^[pP]\{/.test(escaped)) return this.changed(token);
    // A letter that JavaScript does not know fails to compile in Unicode mode, as it should.
    const staysEscaped = /^[A-Za-z0-9^$\\.*+?()[\]{}|/]?$/.test(escaped);
    return staysEscaped || (inClass && escaped === '-') ? token : escaped;
  }

  private changed(text: string): string {
    this.needsUnicode = true;
    return text;
  }
}
