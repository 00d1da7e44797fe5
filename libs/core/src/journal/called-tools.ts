import type { EvidenceFact } from '../contracts/evidence-record.js';
import type { RunEvidence } from '../contracts/store.js';
import { parseFacts } from './evidence-chain.js';

/** The tool that a fact says was called, whether or not the call then ran. */
export function calledIn({ call, toolName }: EvidenceFact): string | undefined {
  return call === undefined ? undefined : toolName;
}

/** The tools under which a run is listed. Damaged evidence must not stop that, and names none. */
export function toolsCalledIn({ evidence }: Pick<RunEvidence, 'evidence'>): string[] {
  try {
    return [...new Set(parseFacts(evidence).flatMap((fact) => calledIn(fact) ?? []))];
  } catch {
    return [];
  }
}
