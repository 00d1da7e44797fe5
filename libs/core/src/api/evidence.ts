import { Readable } from 'node:stream';
import { successOutcome } from '../runner/calls/classify.js';
import type { Runtime } from './runtime.js';
import { canonical } from '../shared/values/canonical.js';
import { snapshot } from '../shared/values/snapshot.js';
import { openCheckpoint } from '../audit/checkpoints.js';
import { checkedRecords, exportLines } from '../audit/export.js';
import { readFilter, type EvidenceFilter } from '../audit/filter.js';
import { pinOf } from '../audit/format.js';
import { toPem } from '../audit/keys.js';
import type { EvidenceRecord } from '../contracts/evidence-record.js';

/** A signed checkpoint. */
export interface Checkpoint {
  readonly sequence: number;
  /** An ISO time. */
  readonly time: string;
  /** Keep this outside the database, and give it to `verifyEvidence` later. */
  readonly pin: string;
}

/** Signs and exports evidence. It is a trusted, in-process API: it does not check who is asking. */
export class Evidence {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** The Ed25519 public key that this process signs with, in PEM form. */
  async publicKey(): Promise<string> {
    return toPem((await this.runtime.start()).signer.key.name);
  }

  /** The public keys that have signed the stored checkpoints, the latest to do so last. */
  async checkpointKeys(): Promise<string[]> {
    const { store, keyring } = await this.runtime.start();
    const names = new Set<string>();
    for await (const stored of store.readCheckpoints()) {
      const name = openCheckpoint(stored, keyring)?.key;
      if (name === undefined) continue;
      names.delete(name);
      names.add(name);
    }
    return [...names].map(toPem);
  }

  /** Covers everything recorded so far, and gives a checkpoint to pin: none if nothing has run. */
  async checkpoint(): Promise<Checkpoint | undefined> {
    const latest = await (await this.runtime.start()).signer.catchUp();
    return latest && { sequence: latest.sequence, time: latest.time, pin: pinOf(latest) };
  }

  /** A signed export for `verifyEvidence`, as JSON Lines. Each chunk is one line with its newline. */
  export(filter: EvidenceFilter = {}): Readable {
    const [scope, { runtime }] = [readFilter(filter), this];
    return Readable.from(
      (async function* () {
        yield* exportLines(await runtime.start(), scope);
      })(),
    );
  }

  /**
   * The records alone, run by run. Runs that were edited are left out, and an `IntegrityException`
   * that names them is thrown after the last record.
   */
  async *records(filter: EvidenceFilter = {}): AsyncIterable<EvidenceRecord> {
    yield* checkedRecords(await this.runtime.start(), readFilter(filter));
  }

  /**
   * The digest that stands for `value` in this run's records: a tool's input, a tool's result, the
   * answer's text or a host. If no record has it, the run recorded no such value.
   */
  async digest(workflowRunId: string, value: unknown): Promise<string> {
    const { keyring, journals } = await this.runtime.start();
    // Reading the run also proves that the id is one; any other purpose would forge a MAC.
    const { journal } = await journals.read(workflowRunId);
    // Input is digested with sorted keys, and a result as the text that the model is sent.
    const asInput = typeof value === 'string' ? value : canonical(snapshot(value));
    const asResult = successOutcome(value, { maxResultBytes: Infinity }, true).content;
    const digests = [asInput, asResult].map((text) => keyring.digest(workflowRunId, text));
    const isRecorded = (digest: string) =>
      journal.some(({ evidence }) => evidence.includes(digest));
    return digests.find(isRecorded) ?? digests[0]!;
  }
}
