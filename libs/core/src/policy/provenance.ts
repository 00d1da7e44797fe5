import type { ValueOrigin } from '../contracts/approval.js';
import { valuesAt } from '../schema/paths.js';
import type { Json } from '../shared/types.js';
import { findPart, findToken, numbersIn, plainNumber, type Span } from './words.js';

const PASSAGE_MARGIN = 120;

/** Whose text it is. */
export type Author = Omit<ValueOrigin, 'passage'>;

/** How far a call's result can be relied on. It is stored with the call's answer. */
export interface ResultTrust {
  /** Absent in what release 0.1 stored. */
  readonly toolName?: string;
  /** Some of it may have been written by anyone. */
  readonly untrusted: boolean;
  /** The values that later calls may use as authority: all, or those at these paths. */
  readonly vouches: true | readonly string[];
  /** Those among them that only repeat an argument that did not trace. */
  readonly echoes?: readonly string[];
  /** The result starts this far into what the model was told. */
  readonly offset?: number;
}

/** The text and number values inside a value. With `keys`, its field names too. */
export function* scalarsIn(value: unknown, keys = false): Iterable<string> {
  if (typeof value === 'object' && value !== null) {
    for (const [key, field] of Object.entries(value)) {
      if (keys && !Array.isArray(value)) yield key;
      yield* scalarsIn(field, keys);
    }
  } else if (value != null) yield String(value as Json & (string | number | boolean));
}

/** The values of a result that stand in its trusted fields. */
export function trustedValuesIn(text: string, vouches: ResultTrust['vouches']): Iterable<string> {
  if (vouches !== true && vouches.length === 0) return [];
  const data = parseIfJson(text);
  if (vouches === true) return scalarsIn(data, true);
  const fields = vouches.flatMap((path) => valuesAt(data, path)).map(({ value }) => value);
  return scalarsIn(fields, true);
}

/** What a model has read, sorted by whether it can choose the target of a write. */
export class Provenance {
  private readonly values = new Map<string, { author: Author; text: string }>();
  private readonly words: { author: Author; text: string; numbers?: Map<string, Span> }[] = [];
  /** Everything, for saying where a value that does not trace came from. */
  private readonly read: { author: Author; text: string }[] = [];
  private readonly inWords = new Map<string, ValueOrigin | undefined>();

  /** What the caller or the application wrote. Any whole token of it traces. */
  addWords(author: Author, texts: Iterable<string>): void {
    // As one text, a message of many fields is searched as quickly as one of few.
    this.words.push({ author, text: [...texts].join('\n') });
    this.inWords.clear();
  }

  /** Data in which only a whole value traces. `text` is where people are shown it. */
  addValues(author: Author, values: Iterable<string>, text: string): void {
    for (const value of values)
      if (!this.values.has(value)) this.values.set(value, { author, text });
  }

  /** Text that vouches for nothing by this, but in which a value may be pointed out. */
  addRead(author: Author, text: string): void {
    this.read.push({ author, text });
  }

  addResult(author: Author, content: string, { vouches, echoes, offset = 0 }: ResultTrust): void {
    const text = content.slice(offset);
    this.addRead(author, text);
    const echoed = new Set(echoes);
    const values = [...trustedValuesIn(text, vouches)].filter((value) => !echoed.has(value));
    this.addValues(author, values, text);
  }

  traces(value: string): boolean {
    return this.values.has(value) || this.findInWords(value) !== undefined;
  }

  /**
   * Where a value came from: a trusted place if there is one. Otherwise it is the first text that
   * has it, since a later one may only be a tool that was handed it.
   */
  originOf(value: string): ValueOrigin {
    const spoken = this.findInWords(value);
    if (spoken) return spoken;
    const spellings = [...new Set([value, JSON.stringify(value).slice(1, -1)])];
    const trusted = this.values.get(value);
    for (const find of [findInJson, findPart]) {
      for (const { author, text } of trusted ? [trusted] : this.read) {
        const [span] = spellings.flatMap((spelling) => find(text, spelling) ?? []);
        if (span) return { ...author, passage: passageOf(text, span) };
      }
    }
    return trusted?.author ?? { from: 'model' };
  }

  private findInWords(value: string): ValueOrigin | undefined {
    if (this.inWords.has(value)) return this.inWords.get(value);
    const number = plainNumber(value);
    let origin: ValueOrigin | undefined;
    for (const words of this.words.toReversed()) {
      const { author, text } = words;
      const span =
        findToken(text, value) ?? (number && (words.numbers ??= numbersIn(text)).get(number));
      if (!span) continue;
      // The system text is the application's own, and is shown to nobody.
      origin = author.from === 'system' ? author : { ...author, passage: passageOf(text, span) };
      break;
    }
    this.inWords.set(value, origin);
    return origin;
  }
}

/** In JSON, the letter of an escaped line break is no part of the word after it. */
function findInJson(text: string, value: string): Span | undefined {
  if (!findPart(text, value)) return undefined;
  return findToken(text, value) ?? findToken(text.replace(/\\[nrt"]/g, '  '), value);
}

/** Tools often return JSON as text. A number too large to be exact vouches for nothing. */
function parseIfJson(text: string): unknown {
  if (!/^\s*["[{]/.test(text)) return text;
  try {
    return JSON.parse(text, (_, value: unknown) =>
      typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER ? null : value,
    );
  } catch {
    return text;
  }
}

function passageOf(text: string, { start, end }: Span): ValueOrigin['passage'] {
  return {
    before: text.slice(Math.max(0, start - PASSAGE_MARGIN), start).toWellFormed(),
    value: text.slice(start, Math.min(end, start + 4 * PASSAGE_MARGIN)).toWellFormed(),
    after: text.slice(end, end + PASSAGE_MARGIN).toWellFormed(),
  };
}
