import { createHash } from 'node:crypto';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { loggable, type ToolgateLogger } from '../shared/logger.js';
import { isAuthentic, tampered } from '../journal/run-record.js';
import type { Store } from '../contracts/store.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { checkedChain, evidenceLines } from '../journal/evidence-chain.js';
import { openCheckpoint, type Signer } from './checkpoints.js';
import { queryOf } from './filter.js';
import {
  claimsWithin,
  endLine,
  exportStatement,
  FORMAT,
  isFiltered,
  pinOf,
  RECORD_START,
  type CheckpointLine,
  type ControlLine,
  type ExportScope,
} from './format.js';
import type { EvidenceRecord } from '../contracts/evidence-record.js';
import { SectionTree } from './section-tree.js';

interface ExportSource {
  readonly store: Store;
  readonly keyring: Keyring;
  readonly signer: Signer;
  readonly logger: ToolgateLogger;
}

const control = (line: ControlLine) => JSON.stringify(line);

/** The lines of an export, each with its newline. The last one signs all the others. */
export async function* exportLines(
  source: ExportSource,
  filter: ExportScope,
): AsyncIterable<string> {
  const { key, latest } = source.signer;
  const digest = createHash('sha256');
  const seen = latest ? pinOf(latest) : null;
  const parts = [
    [control({ type: 'export', format: FORMAT, time: new Date().toISOString(), filter, seen })],
    // Checkpoints are read first. Runs only grow, so none can then be behind a checkpoint.
    checkpointLines(source, filter),
    runLines(source, filter),
  ];
  for (const part of parts) {
    for await (const text of part) {
      const line = `${text}\n`;
      digest.update(line);
      yield line;
    }
  }
  const signature = key.sign(exportStatement(digest.digest('base64url')));
  yield `${endLine({ key: key.name, signature })}\n`;
}

/** Whether an export would say nothing. One that shows a signed run to be missing says something. */
export async function isEmptyExport(source: ExportSource, scope: ExportScope): Promise<boolean> {
  for await (const _ of source.store.readEvidence(queryOf(scope))) return false;
  for await (const text of checkpointLines(source, scope)) {
    const line = JSON.parse(text) as ControlLine;
    if (line.type !== 'checkpoint' || line.sections.length > 0) return false;
  }
  return true;
}

async function* checkpointLines({ store, keyring }: ExportSource, scope: ExportScope) {
  const within = claimsWithin(scope);
  /** A verifier cannot tell that a filtered checkpoint has lost a section, so that is checked here. */
  const disclose = (checkpoint: CheckpointLine): ControlLine | undefined => {
    const { sequence, time, previous, seen, root, key, signature, salt, sections } = checkpoint;
    const tree = treeOf(checkpoint);
    if (tree?.root !== root) return undefined;
    const header = { sequence, time, previous, seen, root, key, signature };
    if (!isFiltered(scope)) return { type: 'checkpoint', ...header, salt, sections };
    const own = sections.flatMap(({ tenant, runs }, index) =>
      within({ tenant, runs }).length > 0 ? { tenant, runs, proof: tree.proof(index) } : [],
    );
    return { type: 'checkpoint', ...header, sections: own };
  };
  for await (const stored of store.readCheckpoints()) {
    const checkpoint = openCheckpoint(stored, keyring);
    const line = checkpoint && disclose(checkpoint);
    yield control(line ?? { type: 'fault', checkpoint: stored.sequence });
  }
}

function treeOf({ sections, salt }: CheckpointLine): SectionTree | undefined {
  try {
    return new SectionTree(sections, salt!);
  } catch {
    return undefined;
  }
}

async function* runLines({ store, keyring }: ExportSource, scope: ExportScope) {
  for await (const { run, evidence } of store.readEvidence(queryOf(scope))) {
    const { id } = run;
    // An edited row may name the wrong tenant, so its records are not given out.
    if (!isAuthentic(run, keyring)) {
      yield control({ type: 'fault', id });
      continue;
    }
    yield control({ type: 'run', id, records: run.evidenceCount, head: run.evidenceHead });
    // Nor is a line that was moved here from another run, or that poses as part of the export.
    const start = `${RECORD_START}"${id}",`;
    for (const line of evidenceLines(run, evidence)) {
      yield line.startsWith(start) ? line : control({ type: 'fault', id });
    }
  }
}

/** The most damaged runs that one exception names. The log has all of them. */
const MAX_NAMED = 10;

/**
 * Parsed records. Each run is checked against its authenticated row before any of it is given. A
 * damaged run is logged and passed over, and makes this throw once the others have been given.
 */
export async function* checkedRecords(
  { store, keyring, logger }: ExportSource,
  scope: ExportScope,
): AsyncIterable<EvidenceRecord> {
  const named: IntegrityException[] = [];
  let damaged = 0;
  for await (const { run, evidence } of store.readEvidence(queryOf(scope))) {
    let records: EvidenceRecord[] = [];
    try {
      if (!isAuthentic(run, keyring)) throw tampered(run.id, 'its row was edited');
      records = checkedChain(run, evidence);
    } catch (error) {
      if (!(error instanceof IntegrityException)) throw error;
      logger.error(`Evidence records leave out a run: ${loggable(error)}`);
      if (++damaged <= MAX_NAMED) named.push(error);
    }
    yield* records;
  }
  if (!named[0]) return;
  const error = new IntegrityException(
    `The records of ${damaged} damaged run(s) were left out. ` +
      named.map(({ message }) => message).join(' '),
  );
  error.workflowRunId = named[0].workflowRunId;
  throw error;
}
