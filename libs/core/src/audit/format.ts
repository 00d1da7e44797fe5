import { hash } from 'node:crypto';
import { viewsIdOf } from '../journal/run-record.js';

export const FORMAT = 1;

/** Every record's line starts this way, and no other line does. */
export const RECORD_START = '{"workflowRunId":';

/** Which runs an export holds. Times are ISO strings. */
export interface ExportScope {
  readonly workflowRunId?: string;
  readonly tenantId?: string | null;
  readonly from?: string;
  readonly to?: string;
}

/** A run as a checkpoint saw it. */
export type Claim = readonly [
  id: string,
  records: number,
  head: string,
  createdAt: number,
  updatedAt: number,
];

/** One tenant's part of a checkpoint. */
export interface Section {
  readonly tenant: string;
  readonly runs: readonly Claim[];
  /** In a filtered export: the hashes that lead from this section to the root. */
  readonly proof?: readonly string[];
}

/** The part of a checkpoint that is signed. */
export interface CheckpointHeader {
  readonly sequence: number;
  readonly time: string;
  /** The hash of the checkpoint before. */
  readonly previous: string;
  /** The pin of the latest checkpoint that the signing process had seen before this round. */
  readonly seen: string | null;
  readonly root: string;
  readonly key: string;
}

export interface CheckpointLine extends CheckpointHeader {
  readonly type: 'checkpoint';
  readonly signature: string;
  /** Left out of a filtered export, whose sections have proofs instead. */
  readonly salt?: string;
  readonly sections: readonly Section[];
}

export interface HeaderLine {
  readonly type: 'export';
  readonly format: number;
  readonly time: string;
  readonly filter: ExportScope;
  /** The pin of the latest checkpoint that the exporting process had seen. */
  readonly seen: string | null;
}

/** Comes before a run's records, and says what its authenticated row says. */
export interface RunLine {
  readonly type: 'run';
  readonly id: string;
  readonly records: number;
  readonly head: string;
}

/** Stands in for stored data that the exporter found not to be authentic. */
export interface FaultLine {
  readonly type: 'fault';
  readonly id?: string;
  readonly checkpoint?: number;
}

export interface EndLine {
  readonly type: 'end';
  readonly key: string;
  readonly signature: string;
}

export type ControlLine = HeaderLine | CheckpointLine | RunLine | FaultLine | EndLine;

/** One call's inputs, with what `verifyEvidence` needs in order to prove them. It is plain JSON. */
export interface Disclosure {
  readonly type: 'disclosure';
  readonly workflowRunId: string;
  /** The call's position in its run, from 0. */
  readonly call: number;
  /** Oldest first. There are several if the call changed. Arguments that were refused are text. */
  readonly inputs: readonly { readonly input: unknown; readonly salt: string }[];
}

export const sha256 = (text: string) => hash('sha256', text, 'base64url');

/** Of a fixed size, however long the tenant's id is. */
export const tenantTag = (tenantId: string | null) => sha256(JSON.stringify(tenantId));

export function checkpointHash({ sequence, time, previous, seen, root, key }: CheckpointHeader) {
  return sha256(JSON.stringify(['toolgate checkpoint', sequence, time, previous, seen, root, key]));
}

/** Names one checkpoint, and through its hash every one before it. */
export const pinOf = (header: CheckpointHeader) => `${header.sequence}:${checkpointHash(header)}`;

export function readPin(pin: string): { sequence: number; hash: string } | undefined {
  const [, sequence, digest] = /^([1-9]\d{0,15}):([\w-]{43})$/.exec(pin) ?? [];
  return digest ? { sequence: Number(sequence), hash: digest } : undefined;
}

/** What the last line of an export signs, from the SHA-256 of the lines before it. */
export const exportStatement = (digest: string) => `toolgate export ${digest}`;

/** Nothing signs the last line, so it has one spelling and no room for anything else. */
export const endLine = ({ key, signature }: Omit<EndLine, 'type'>) =>
  JSON.stringify({ type: 'end', key, signature });

export const isFiltered = (scope: ExportScope) => Object.keys(scope).length > 0;

/** Gives the claims of a section whose runs an export with this scope must hold. */
export function claimsWithin(scope: ExportScope): (section: Section) => Claim[] {
  const tenant = scope.tenantId === undefined ? undefined : tenantTag(scope.tenantId);
  const { workflowRunId } = scope;
  const ids = workflowRunId === undefined ? undefined : [workflowRunId, viewsIdOf(workflowRunId)];
  const from = scope.from === undefined ? -Infinity : Date.parse(scope.from);
  const to = scope.to === undefined ? Infinity : Date.parse(scope.to);
  return (section) =>
    (tenant ?? section.tenant) === section.tenant
      ? section.runs.filter(
          ([id, , , createdAt, updatedAt]) =>
            (ids?.includes(id) ?? true) && updatedAt >= from && createdAt < to,
        )
      : [];
}
