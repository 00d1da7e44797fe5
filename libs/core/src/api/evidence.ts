import { Readable } from 'node:stream';
import { successOutcome } from '../runner/calls/classify.js';
import type { Runtime } from './runtime.js';
import { canonical } from '../shared/values/canonical.js';
import { snapshot } from '../shared/values/snapshot.js';
import { openCheckpoint } from '../audit/checkpoints.js';
import { disclose, formsOf } from '../audit/disclosure.js';
import { checkedRecords, exportLines, isEmptyExport } from '../audit/export.js';
import { readFilter, type EvidenceFilter } from '../audit/filter.js';
import { pinOf, type Disclosure } from '../audit/format.js';
import { toPem } from '../audit/keys.js';
import type { EvidenceRecord } from '../contracts/evidence-record.js';
import { toPrincipal, type PrincipalLike } from '../contracts/principal.js';
import { recordExport } from '../journal/upkeep-record.js';
import { commitTo, digestInRun } from '../shared/crypto/commitment.js';
import { UsageException } from '../shared/errors/usage-exception.js';

/** A signed checkpoint. */
export interface Checkpoint {
  readonly sequence: number;
  /** An ISO time. */
  readonly time: string;
  /** Keep this outside the database, and give it to `verifyEvidence` later. */
  readonly pin: string;
}

/** Signs and exports evidence. It is a trusted, in-process API: only `disclose` checks who is asking. */
export class Evidence {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** The Ed25519 public key that this process signs with, in PEM form. */
  async publicKey(): Promise<string> {
    return toPem((await this.runtime.withLatestKeys()).signer.key.name);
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

  /**
   * A signed export for `verifyEvidence`, as JSON Lines. Each chunk is one line with its newline.
   * With `by`, the export is itself recorded as evidence before its first line is given.
   */
  export(filter: EvidenceFilter = {}, options: { by?: PrincipalLike } = {}): Readable {
    const [scope, { runtime }] = [readFilter(filter), this];
    const by = options.by === undefined ? undefined : toPrincipal(options.by, 'operator');
    return Readable.from(
      (async function* () {
        const services = await runtime.withLatestKeys();
        if (by) await recordExport(services.journals, by, scope);
        yield* exportLines(services, scope);
      })(),
    );
  }

  /** @internal Such an export does not verify, so the console and the command refuse to make it. */
  async isEmpty(filter: EvidenceFilter): Promise<boolean> {
    return isEmptyExport(await this.runtime.start(), readFilter(filter));
  }

  /**
   * The records alone, run by run. Runs that were edited are left out, and an `IntegrityException`
   * that names them is thrown after the last record.
   */
  async *records(filter: EvidenceFilter = {}): AsyncIterable<EvidenceRecord> {
    yield* checkedRecords(await this.runtime.withLatestKeys(), readFilter(filter));
  }

  /**
   * Gives one call's input in a form that `verifyEvidence` can prove, and records who asked. `by`
   * must be of the run's tenant, and hold `toolgate.evidence.disclose`. Once the run has been
   * pruned, give the `input` from your own records.
   */
  async disclose(
    workflowRunId: string,
    { call, by, input }: { call: number; by: PrincipalLike; input?: unknown },
  ): Promise<Disclosure> {
    if (!Number.isInteger(call) || call < 0)
      throw new UsageException("`call` must be a call's position in its run, from 0.");
    const request = { call, by: toPrincipal(by, 'operator'), input };
    return disclose(await this.runtime.start(), workflowRunId, request);
  }

  /**
   * The digest that stands for `value` in this run's records: a tool's input, a tool's result, the
   * answer's text or a host. If no record has it, the run recorded no such value. Calls with the
   * same input have different digests: this gives that of the first, or of `call`.
   */
  async digest(
    workflowRunId: string,
    value: unknown,
    options: { call?: number } = {},
  ): Promise<string> {
    const { keyring, journals } = await this.runtime.start();
    // Reading the run also proves that the id is one; any other purpose would forge a MAC.
    const records = journals
      .recordsOf(await journals.read(workflowRunId))
      .filter(({ call }) => (options.call ?? call) === call);
    const forms = formsOf(value).map(canonical);
    const calls = new Set(
      records.flatMap(({ call, inputDigest }) => (inputDigest ? (call ?? []) : [])),
    );
    const asInput = [...calls].flatMap((call) =>
      forms.map((text) => commitTo({ workflowRunId, call, text }, keyring).inputDigest),
    );
    // A result is the text that the model is sent.
    const { content } = successOutcome(value, { maxResultBytes: Infinity }, true);
    const texts = [typeof value === 'string' ? value : canonical(snapshot(value)), content];
    const asText = texts.map((text) => digestInRun(workflowRunId, text, keyring));
    const asRelease01 = texts.map((text) => keyring.digest(workflowRunId, text));
    const recorded = new Set(
      records.flatMap((record) => [record.inputDigest, record.resultDigest, record.hostDigest]),
    );
    const digests = [...asInput, ...asText, ...asRelease01];
    return (
      digests.find((digest) => recorded.has(digest)) ?? digestInRun(workflowRunId, content, keyring)
    );
  }
}
