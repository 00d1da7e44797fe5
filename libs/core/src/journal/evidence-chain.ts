import { hash } from 'node:crypto';
import type { EvidenceRecord } from '../contracts/evidence-record.js';

/** The head of a chain that has no records. */
export const EMPTY_HEAD = '';

/** The hash of a record, from the hash before it and its JSON text without the `hash` field. */
export function linkHash(previous: string, json: string): string {
  return hash('sha256', previous + json, 'base64url');
}

/** A record's line: its JSON with `hash` added as the last field. */
export function toLine(json: string, link: string): string {
  return `${json.slice(0, -1)},"hash":"${link}"}\n`;
}

export function parseEvidence(lines: string): EvidenceRecord[] {
  return lines
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as EvidenceRecord);
}
