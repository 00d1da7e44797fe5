import type { EvidenceFact } from '../contracts/evidence-record.js';

/**
 * What most facts say, as fields and as fields with their values. Each is stored as one character,
 * by its position, so this list is part of the stored format and never changes. Whatever is not in
 * it is stored as plain JSON.
 */
const PHRASES: readonly (readonly [name: keyof EvidenceFact, value?: string])[] = [
  ...each('family', 'tool.permission policy.decision approval tool.execution run'),
  ...each('enforcementPoint', 'BEFORE_TOOL_EXPOSURE BEFORE_PROVIDER_INVOCATION'),
  ...each('enforcementPoint', 'BEFORE_TOOL_EXECUTION BEFORE_TOOL_RESULT_REINJECTION'),
  ...each('enforcementPoint', 'BEFORE_WORKFLOW_RESUME BEFORE_RESPONSE_RETURN'),
  ...each('decision', 'ALLOW DENY REQUIRE_APPROVAL REQUIRE_CONFIRMATION'),
  ...each('reasonCode', 'allowed approval-required approved'),
  ...each('event', 'intent succeeded failed completed requested approved suspended ready resumed'),
  ...each('risk', 'LOW MEDIUM HIGH CRITICAL'),
  ['event'],
  ['reasonCode'],
  ['toolName'],
  ['exposed'],
  ['hidden'],
  ['call'],
  ['attempt'],
  ['durationMs'],
  ['approvalId'],
  ['actorId'],
  ['providerName'],
  ['modelName'],
  ['permission'],
  ['inputDigest'],
  ['resultDigest'],
];

function each(name: keyof EvidenceFact, values: string) {
  return values.split(' ').map((value) => [name, value] as const);
}

/** The same text in both forms, each with the separator that goes before it. */
export interface Spelling {
  readonly json: string;
  readonly packed: string;
}

/** Codes start after the quotation mark, with which a plain field starts. */
const FIRST_CODE = '#'.charCodeAt(0);
const TEXTS = new Map<string, string>();
const SPELLINGS = new Map<string, Map<unknown, Spelling>>();

for (const [position, [name, value]] of PHRASES.entries()) {
  const code = String.fromCharCode(FIRST_CODE + position);
  const text = `"${name}":${value === undefined ? '' : `"${value}"`}`;
  const spellings = SPELLINGS.get(name) ?? new Map<unknown, Spelling>();
  SPELLINGS.set(name, spellings.set(value, { json: `,${text}`, packed: `\t${code}` }));
  TEXTS.set(code, text);
}

/** A fact's fields as JSON, and as they are stored. JSON has no raw tabs, so those part them. */
export function spell(fact: EvidenceFact): Spelling {
  let json = '';
  let packed = '';
  for (const name in fact) {
    const value = fact[name as keyof EvidenceFact];
    if (value === undefined) continue;
    const spellings = SPELLINGS.get(name);
    const whole = spellings?.get(value);
    const start = whole ?? spellings?.get(undefined);
    const rest = whole ? '' : JSON.stringify(value);
    json += (start?.json ?? `,"${name}":`) + rest;
    packed += (start?.packed ?? `\t"${name}":`) + rest;
  }
  return { json, packed };
}

/** The `json` that goes with a `packed`. */
export function unpack(packed: string): string {
  return packed.replace(/\t(.)/g, (_, code: string) => `,${TEXTS.get(code) ?? code}`);
}
