// Finds a value in what a person wrote. It must stand there as a whole token, so that
// `kim@shop.example` is not found in `joakim@shop.example.org`. No letters are folded.

/** Where a value stands in a text. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

const WORD = /[\p{L}\p{N}\p{M}\p{Cf}\p{Cs}]/u;
/** These scripts put no space around a foreign word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]/u;
/** Between word characters, these make one token of them. */
const JOINER = /[.@\-_+/\\%~&'’]/;
const DIGIT = /\d/;
const POSSESSIVE = /^['’]s(?![\p{L}\p{N}@._-]*[\p{L}\p{N}])/u;

/** The whole character of which `at` is a part, so that an emoji is not taken for half a letter. */
function characterAt(text: string, at: number, step: 1 | -1): string {
  const pair = step === 1 ? text.slice(at, at + 2) : text.slice(Math.max(0, at - 1), at + 1);
  return at >= 0 && (pair.codePointAt(0) ?? 0) > 0xffff ? pair : (text[at] ?? '');
}

/** Whether the token that has reached `edge` goes on, read from `from` in direction `step`. */
function goesOn(text: string, from: number, step: 1 | -1, edge: string): boolean {
  let at = from;
  while (JOINER.test(text[at] ?? '')) at += step;
  const next = characterAt(text, at, step);
  if (WORD.test(next)) return at !== from || !UNSPACED.test(next) || UNSPACED.test(edge);
  // 1,500 and 10:30 are each one token.
  return /[,:]/.test(text[from] ?? '') && DIGIT.test(edge) && DIGIT.test(text[from + step] ?? '');
}

function isWholeToken(text: string, { start, end }: Span): boolean {
  // A sign, a decimal point or a root makes another value of it.
  const isSigned = /[-−./\\]/.test(text[start - 1] ?? '');
  const isJoined = isSigned || goesOn(text, start - 1, -1, text[start] ?? '');
  if (isJoined && !text.endsWith('...', start)) return false;
  return POSSESSIVE.test(text.slice(end, end + 64)) || !goesOn(text, end, 1, text[end - 1] ?? '');
}

/** V8 searches in linear time for text up to this length. */
const MAX_SOUGHT = 250;
const MAX_NEAR_MISSES = 1000;

/**
 * The first place of a value that `fits`. A stranger chooses both text and value, so the search
 * never looks back and soon gives up. What it misses in text that repeats itself does not trace.
 */
export function findPart(text: string, value: string, fits = (_: Span) => true): Span | undefined {
  const head = value.slice(0, MAX_SOUGHT);
  let start = value ? text.indexOf(head) : -1;
  for (let misses = 0; start >= 0 && misses < MAX_NEAR_MISSES; misses++) {
    const span = { start, end: start + value.length };
    if (text.startsWith(value, start) && fits(span)) return span;
    start = text.indexOf(head, span.end);
  }
  return undefined;
}

export function findToken(text: string, value: string): Span | undefined {
  if (value.length > text.length || !/[\p{L}\p{N}]/u.test(value)) return undefined;
  return findPart(text, value, (span) => isWholeToken(text, span));
}

const NUMBER = /-?\d{1,3}(?:[ \u00a0\u202f]\d{3})+(?!\d)(?:[.,]\d+)?|-?\d+(?:[.,'’]\d+)*/g;
const CURRENCY = /^(?:EUR|USD|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN)$/i;
const GROUPED = /^\d{1,3}(?:([.,'’ \u00a0\u202f])\d{2,3}(?:\1\d{2,3})*)?$/;

/** A decimal number in its one plain spelling, or nothing if the text is none. */
export function plainNumber(text: string): string | undefined {
  if (!/^-?(?:0|[1-9]\d*)(?:\.\d+)?$/.test(text)) return undefined;
  return text.includes('.') ? text.replace(/(?:\.|(?<!0))0*$/, '') : text;
}

/** What a number could mean: `1,500` is 1500 in some countries, and 1.5 in others. */
function readingsOf(written: string): string[] {
  const [, sign = '', digits = ''] = /^(-?)(.*)$/.exec(written) ?? [];
  const [, whole = '', mark = '', fraction = ''] = /^(.*)([.,])(\d+)$/.exec(digits) ?? [];
  const ungroup = (text: string) => {
    const isGrouped = GROUPED.test(text) && !/\D\d\d$/.test(text);
    return isGrouped ? text.replace(/\D/g, '') : text;
  };
  const readings = [ungroup(digits), whole.includes(mark) ? '' : `${ungroup(whole)}.${fraction}`];
  return readings.flatMap((reading) => plainNumber(sign + reading) ?? []);
}

/** Every number in a text, by its plain spelling. */
export function numbersIn(text: string): Map<string, Span> {
  const numbers = new Map<string, Span>();
  for (const { 0: written, index } of text.matchAll(NUMBER)) {
    const span = { start: index, end: index + written.length };
    // A currency's code may touch its amount.
    const start = CURRENCY.test(text.slice(Math.max(0, index - 3), index)) ? index - 3 : index;
    const end = CURRENCY.test(text.slice(span.end, span.end + 3)) ? span.end + 3 : span.end;
    if (!isWholeToken(text, { start, end })) continue;
    for (const reading of readingsOf(written))
      if (!numbers.has(reading)) numbers.set(reading, span);
  }
  return numbers;
}
