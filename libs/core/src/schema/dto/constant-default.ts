import type { Class } from '../../shared/types.js';

const LITERAL = String.raw`-?\d[\d_.e]*|true|false|null|\[\]|'[^'\\]*'|"[^"\\]*"`;
const ENUM_MEMBER = String.raw`(?:\w+\.)?[A-Z]\w*\.\w+`;
const INITIALISER = new RegExp(
  String.raw`(?:[;{}]\s*|\n\s*|this\.)([\w$]+)\s*=\s*(?:(${LITERAL})|${ENUM_MEMBER})\s*(?:/\*[^*]*\*/)?[;}]`,
  'g',
);

/**
 * Whether a field's initial value is written as a literal or an enum member. Only the source can
 * tell: `Date.now()` or `process.pid` gives the same value twice here and another in the next process.
 */
export function isConstantDefault(
  type: Class,
  property: string,
  value: unknown,
  isEnum: boolean,
): boolean {
  for (let owner = type; owner.prototype; owner = Object.getPrototypeOf(owner)) {
    for (const [, name, literal] of Function.prototype.toString.call(owner).matchAll(INITIALISER)) {
      if (name === property) return literal === undefined ? isEnum : spells(literal, value);
    }
  }
  return false;
}

function spells(literal: string, value: unknown): boolean {
  if (typeof value === 'string') return literal.slice(1, -1) === value;
  if (typeof value === 'number') return Number(literal.replaceAll('_', '')) === value;
  return (typeof value === 'boolean' || Array.isArray(value)) && literal === JSON.stringify(value);
}
