import { hash } from 'node:crypto';
import type { EvidenceFact, EvidenceRecord } from '../contracts/evidence-record.js';
import { spell, unpack } from './packed-facts.js';
import { tampered, type UnsignedRecord } from './run-record.js';

/** The head of a chain that has no records. */
export const EMPTY_HEAD = '';

/** The hash of a record, from the hash before it and its JSON text without the `hash` field. */
export function linkHash(previous: string, json: string): string {
  return hash('sha256', previous + json, 'base64url');
}

/** A fact, and when it became true. */
export interface TimedFact {
  readonly at: number;
  readonly fact: EvidenceFact;
}

/** What every record of a run repeats, and the time from which its stored times count. */
type Subject = Pick<UnsignedRecord, 'id' | 'operation' | 'principalId' | 'tenantId' | 'createdAt'>;

let latest = { at: NaN, text: '' };

/** Facts come many to a millisecond, and `toISOString` costs more than their hash. */
function isoTime(at: number): string {
  if (at !== latest.at) latest = { at, text: new Date(at).toISOString() };
  return latest.text;
}

/** Gives a record's JSON without its closing brace. `policyVersion` is JSON already. */
function recordMaker(run: Subject, policyVersion: string) {
  const { id, operation: operationName, principalId, tenantId } = run;
  const who = JSON.stringify({ operationName, principalId, tenantId }).slice(1, -1);
  const common = `",${who},"policyVersion":${policyVersion}`;
  return (sequence: number, at: number, fields: string) =>
    `{"workflowRunId":"${id}","sequence":${sequence},"time":"${isoTime(at)}${common}${fields}`;
}

/**
 * Continues a run's chain with these facts, and gives its new head and what to store: a line with
 * the policy's version, and one for each fact with its time since the run began. The rest of a
 * record follows from the run's row and from the records before it.
 */
export function chainFacts(
  run: UnsignedRecord,
  policyVersion: string,
  facts: readonly TimedFact[],
): { evidence: string; head: string } {
  let { evidenceHead: head, evidenceCount: sequence } = run;
  if (facts.length === 0) return { evidence: '', head };
  const version = JSON.stringify(policyVersion);
  const record = recordMaker(run, version);
  let evidence = `${version}\n`;
  for (const { at, fact } of facts) {
    const { json, packed } = spell(fact);
    head = linkHash(head, `${record(++sequence, at, json)}}`);
    evidence += `${at - run.createdAt}${packed}\n`;
  }
  return { evidence, head };
}

const PACKED_FACT = /^(-?\d{1,13})(\t.*)$/s;

/**
 * A run's records as lines of JSON, from all that is stored of them. Release 0.1 stored such lines
 * whole. They are given as they are, and so is a line that is damaged.
 */
export function evidenceLines(run: Subject, evidence: string): string[] {
  const lines: string[] = [];
  let record: ReturnType<typeof recordMaker> | undefined;
  for (const line of evidence.split('\n')) {
    const [, sinceStart, packed] = PACKED_FACT.exec(line) ?? [];
    if (record && packed) {
      const open = record(lines.length + 1, run.createdAt + Number(sinceStart), unpack(packed));
      const previous = lines.at(-1)?.slice(-HASH_LENGTH - 2, -2) ?? EMPTY_HEAD;
      lines.push(`${open},"hash":"${linkHash(previous, `${open}}`)}"}`);
    } else if (line.startsWith('"')) record = recordMaker(run, line);
    else if (line) lines.push(line);
  }
  return lines;
}

const parse = (line: string) => JSON.parse(line) as EvidenceRecord;

/** A run's records, unchecked. */
export function parseEvidence(run: Subject, evidence: string): EvidenceRecord[] {
  return evidenceLines(run, evidence).map(parse);
}

/** A run's facts, unchecked. It makes no records of them, and so hashes nothing. */
export function parseFacts(evidence: string): EvidenceFact[] {
  return evidence.split('\n').flatMap((line) => {
    const packed = PACKED_FACT.exec(line)?.[2];
    if (packed) return parse(`{${unpack(packed).slice(1)}}`);
    return line.startsWith('{') ? parse(line) : [];
  });
}

const HASH_LENGTH = 43;
const HASH_FIELD_LENGTH = ',"hash":""}'.length + HASH_LENGTH;

/** The hash of a record's line, if the line follows from `previous` byte for byte. */
export function followLink(previous: string, line: string): string | undefined {
  const link = linkHash(previous, `${line.slice(0, -HASH_FIELD_LENGTH)}}`);
  return line.endsWith(`,"hash":"${link}"}`) ? link : undefined;
}

/** The records of an authentic run, if they lead to the head in its row. */
export function checkedChain(run: UnsignedRecord, evidence: string): EvidenceRecord[] {
  let head: string | undefined = EMPTY_HEAD;
  const lines = evidenceLines(run, evidence);
  for (const line of lines) if (head !== undefined) head = followLink(head, line);
  if (head !== run.evidenceHead) throw tampered(run.id, 'its evidence was edited');
  return lines.map(parse);
}
