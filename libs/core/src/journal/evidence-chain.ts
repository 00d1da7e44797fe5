import { hash } from 'node:crypto';
import type { EvidenceFact, EvidenceRecord } from '../contracts/evidence-record.js';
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

/** The lines that continue a run's chain with these facts, and the chain's new head. */
export function chainFacts(
  run: UnsignedRecord,
  policyVersion: string,
  facts: readonly TimedFact[],
): { evidence: string; head: string } {
  const { id, operation: operationName, principalId, tenantId } = run;
  const who = JSON.stringify({ operationName, principalId, tenantId, policyVersion }).slice(1, -1);
  let [evidence, head, sequence] = ['', run.evidenceHead, run.evidenceCount];
  let [lastAt, time] = [0, ''];
  for (const { at, fact } of facts) {
    if (at !== lastAt) time = new Date((lastAt = at)).toISOString();
    const own = JSON.stringify(fact).slice(1);
    const json = `{"workflowRunId":"${id}","sequence":${++sequence},"time":"${time}",${who},${own}`;
    head = linkHash(head, json);
    evidence += `${json.slice(0, -1)},"hash":"${head}"}\n`;
  }
  return { evidence, head };
}

export function parseEvidence(lines: string): EvidenceRecord[] {
  return lines
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as EvidenceRecord);
}

/** `,"hash":"`, 43 characters and `"}`. */
const HASH_FIELD_LENGTH = 54;

/** The hash of a record's line, if the line follows from `previous` byte for byte. */
export function followLink(previous: string, line: string): string | undefined {
  const link = linkHash(previous, `${line.slice(0, -HASH_FIELD_LENGTH)}}`);
  return line.endsWith(`,"hash":"${link}"}`) ? link : undefined;
}

/** The records of an authentic run, if they lead to the head in its row. */
export function checkedChain(run: UnsignedRecord, evidence: string): EvidenceRecord[] {
  let head: string | undefined = EMPTY_HEAD;
  for (const line of evidence.split('\n'))
    if (line && head !== undefined) head = followLink(head, line);
  if (head !== run.evidenceHead) throw tampered(run.id, 'its evidence was edited');
  return parseEvidence(evidence);
}
