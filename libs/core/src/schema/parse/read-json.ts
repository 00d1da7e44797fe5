import type { ParseLimits } from '../schema.js';
import type { Issue, Path } from '../source.js';

/** A value, or why the text was refused. `malformed` text is not JSON at all. */
export type Read =
  { readonly value: unknown } | { readonly issue: Issue; readonly malformed?: true };

/** An array or object that the scan is inside. */
interface Frame {
  /** The index or the key being read; an object has none before a key. */
  key: string | number | undefined;
  /** For an object, the text of each value so far. */
  readonly fields: Map<string, string> | undefined;
  valueStart: number;
}

const NUMBER = /[\d.eE+-]+/y;
const MALFORMED: Read = {
  issue: { path: [], message: 'is not valid JSON, or was cut short; send one complete JSON value' },
  malformed: true,
};

/** Parses JSON that sits at `path`, refusing whatever `JSON.parse` would silently change. */
export function readJson(text: string, limits: ParseLimits, path: Path = []): Read {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return MALFORMED;
  }
  const issue = scan(text, limits.maxDepth, path);
  return issue ? { issue } : { value };
}

/** Walks text that is known to be valid JSON, without recursion. */
function scan(text: string, maxDepth: number, base: Path): Issue | undefined {
  const frames: Frame[] = [];
  let frame: Frame | undefined;
  const here = (message: string): Issue => ({
    path: [...base, ...frames.map(({ key }) => key ?? '')],
    message,
  });

  for (let at = 0; at < text.length; at++) {
    const char = text[at] as string;
    if (char === '"') {
      const end = endOfString(text, at);
      if (frame && frame.key === undefined) {
        const raw = text.slice(at + 1, end);
        frame.key = raw.includes('\\') ? (JSON.parse(`"${raw}"`) as string) : raw;
        if (reachesPrototype(frame.key, frames.at(-2)?.key)) return here('is not allowed');
      }
      at = end;
    } else if (char === ':' && frame) {
      frame.valueStart = at + 1;
    } else if (char === '{' || char === '[') {
      if (base.length + frames.length >= maxDepth) {
        return { path: [], message: `is nested more than ${maxDepth} levels deep` };
      }
      frame =
        char === '{'
          ? { key: undefined, fields: new Map(), valueStart: 0 }
          : { key: 0, fields: undefined, valueStart: 0 };
      frames.push(frame);
    } else if (frame && (char === ',' || char === '}' || char === ']')) {
      if (!endValue(frame, text, at)) return here('is given twice, with different values');
      if (char !== ',') {
        frames.pop();
        frame = frames.at(-1);
      }
    } else if (char >= '0' && char <= '9') {
      NUMBER.lastIndex = at;
      NUMBER.test(text);
      if (!survivesParsing(text.slice(at, NUMBER.lastIndex))) {
        return here('is a number too large or too small to be held exactly');
      }
      at = NUMBER.lastIndex - 1;
    }
  }
  return undefined;
}

/** Moves past a finished value. False if its key was given before with another value. */
function endValue(frame: Frame, text: string, end: number): boolean {
  if (typeof frame.key === 'number') frame.key++;
  else if (frame.key !== undefined) {
    const written = text.slice(frame.valueStart, end);
    const earlier = frame.fields?.get(frame.key);
    if (earlier !== undefined && earlier.trim() !== written.trim()) return false;
    frame.fields?.set(frame.key, written);
    frame.key = undefined;
  }
  return true;
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); ; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
}

/** Keys that would reach `Object.prototype` if the tool merged its input into another object. */
function reachesPrototype(key: string, parentKey: Frame['key']): boolean {
  return key === '__proto__' || (key === 'prototype' && parentKey === 'constructor');
}

function survivesParsing(written: string): boolean {
  const value = Number(written);
  if (written === '0' || (value > 0 && value <= Number.MAX_SAFE_INTEGER)) return true;
  const digits = significantDigits(written);
  // Anthropic's SDK and an MCP route parse arguments first, so a long id may be rounded already.
  const mayBeRounded = value > 0 && (digits.length > 15 || !/e/i.test(written));
  return Number.isFinite(value) && !mayBeRounded && digits === significantDigits(String(value));
}

function significantDigits(number: string): string {
  const digits = number.replace(/e.*/i, '').replace('.', '');
  return /[1-9](?:\d*[1-9])?/.exec(digits)?.[0] ?? '';
}
