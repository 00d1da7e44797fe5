import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { ExportScope } from '../format.js';

/** Why an export does not verify. */
export type EvidenceProblemCode =
  | 'malformed'
  | 'empty'
  | 'cut-off'
  | 'filtered'
  | 'unknown-key'
  | 'export-altered'
  | 'checkpoint-altered'
  | 'checkpoint-missing'
  | 'pin-mismatch'
  | 'record-altered'
  | 'record-missing'
  | 'run-altered'
  | 'run-missing'
  | 'disclosure-unproved';

/** One thing that is wrong with an export. */
export interface EvidenceProblem {
  readonly code: EvidenceProblemCode;
  readonly message: string;
  /** The line at which it showed, from 1. */
  readonly line: number;
  readonly workflowRunId?: string;
  /** The first record of that run that is in doubt. */
  readonly sequence?: number;
  readonly checkpoint?: number;
}

/** A disclosed call, whose inputs the export proves. */
export interface ProvedCall {
  readonly workflowRunId: string;
  readonly call: number;
  readonly toolName: string;
  /** A record is about the input whose `inputDigest` it has. */
  readonly inputs: readonly { readonly input: unknown; readonly inputDigest: string }[];
  /** All that the export says of the call: decisions, approvals and the outcome. */
  readonly records: readonly EvidenceRecord[];
}

/** What `verifyEvidence` found. Unless `ok` is true, only `problems` can be relied on. */
export interface EvidenceReport {
  readonly ok: boolean;
  /** The first 100, in the order found, and at most one for each run. */
  readonly problems: readonly EvidenceProblem[];
  /** Absent if the export is complete. */
  readonly filter?: ExportScope;
  readonly exportedAt?: string;
  readonly runs: number;
  readonly records: number;
  readonly checkpoints: number;
  /** Records that no checkpoint covers yet. Only the export's own signature vouches for them. */
  readonly uncoveredRecords: number;
  /** The time of the oldest of those. It should be within one checkpoint interval of the export. */
  readonly uncoveredSince?: string;
  /** The last checkpoint, to pin next time. */
  readonly pin?: string;
  /** One for each of the `disclosures` that were given, if `ok` is true. */
  readonly proved?: readonly ProvedCall[];
}

export type Flag = (problem: Omit<EvidenceProblem, 'line'>) => void;
