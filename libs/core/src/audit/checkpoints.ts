import { randomBytes } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Keyring } from '../shared/crypto/keyring.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { isAuthentic } from '../journal/run-record.js';
import type { Store } from '../contracts/store.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { CheckpointRecord, RunRecord } from '../contracts/store-records.js';
import {
  checkpointHash,
  pinOf,
  tenantTag,
  type CheckpointHeader,
  type CheckpointLine,
  type Claim,
  type Section,
} from './format.js';
import { SigningKey } from './keys.js';
import { MAX_RUNS, SectionTree } from './section-tree.js';

/**
 * A process that took a checkpoint for a forgery would break the chain. So each has the root's MAC,
 * which every process can check during a rotation, and the secret's, which outlasts a revocation.
 */
interface Macs {
  readonly mac: string;
  readonly ownMac?: string;
}

function macsOf(hash: string, keyring: Keyring): Macs {
  const [mac, ownMac] = [keyring.digest('checkpoint', hash), keyring.sign('checkpoint', hash)];
  return ownMac === mac ? { mac } : { mac, ownMac };
}

/** The text of an authentic checkpoint with this process's MAC, unless it has that. No pin changes. */
export function signedAnew(stored: CheckpointRecord, keyring: Keyring): string | undefined {
  const line = openCheckpoint(stored, keyring);
  if (!line) return undefined;
  const { salt, sections, ...header } = line;
  const macs = macsOf(checkpointHash(line), keyring);
  const text = JSON.stringify({ ...header, ...macs, salt, sections });
  return text === stored.text ? undefined : text;
}

/**
 * Reads a stored checkpoint, if this store's signer wrote it at this place. The MAC tells, whatever
 * signing key was in use then. It covers the root; the sections are not checked here.
 */
export function openCheckpoint(
  stored: CheckpointRecord,
  keyring: Keyring,
): CheckpointLine | undefined {
  try {
    const { mac, ownMac, ...line } = JSON.parse(stored.text) as CheckpointLine & Macs;
    const hash = checkpointHash(line);
    const authentic = [mac, ownMac].some(
      (each) => each && keyring.verify('checkpoint', hash, each),
    );
    return authentic && line.sequence === stored.sequence ? line : undefined;
  } catch {
    return undefined;
  }
}

function sectionsOf(runs: readonly RunRecord[]): Section[] {
  const byTenant = new Map<string | null, Claim[]>();
  for (const { id, tenantId, evidenceCount, evidenceHead, createdAt, updatedAt } of runs) {
    if (!byTenant.has(tenantId)) byTenant.set(tenantId, []);
    byTenant.get(tenantId)!.push([id, evidenceCount, evidenceHead, createdAt, updatedAt]);
  }
  return [...byTenant].map(([tenantId, claims]) => ({ tenant: tenantTag(tenantId), runs: claims }));
}

/** Signs one process's checkpoints. */
export class Signer {
  private made?: { seed: Buffer; key: SigningKey };
  /** The latest checkpoint seen. Being in memory, it outlasts a truncation of the table. */
  latest?: CheckpointHeader;
  private turn: Promise<unknown> = Promise.resolve();
  private readonly reported = new Set<string>();

  constructor(
    private readonly source: { store: Store; keyring: Keyring; logger: ToolgateLogger },
    private readonly signingKey: string | undefined,
  ) {}

  /** The default key changes when a secret is revoked. */
  get key(): SigningKey {
    const seed = this.source.keyring.signingSeed;
    if (this.made?.seed !== seed) this.made = { seed, key: new SigningKey(this.signingKey, seed) };
    return this.made.key;
  }

  /** Covers every authentic run that changed before the call, and gives the last checkpoint. */
  catchUp(): Promise<CheckpointHeader | undefined> {
    const done = this.turn.then(() => this.coverAll());
    this.turn = done.catch(() => undefined);
    return done;
  }

  private async coverAll(): Promise<CheckpointHeader | undefined> {
    const { store, keyring } = this.source;
    let afterId: string | undefined;
    let refused: number | undefined;
    for (;;) {
      const { sequence, parent } = await this.nextPlace();
      // Losing a race moves the place on, so this is no race.
      if (sequence === refused) throw new IntegrityException(`Checkpoint ${sequence} is refused.`);

      const page = await store.uncheckpointedRuns(afterId, MAX_RUNS);
      // Nothing is signed with a revoked secret, or because one vouches for it.
      if (page.length > 0) await keyring.refresh();
      const runs = page.filter((run) => isAuthentic(run, keyring));
      if (runs.length < page.length) this.report('Checkpoints leave out runs that were edited.');
      if (runs.length === 0) {
        // A checkpoint that is already remembered stays, until one of ours has named it.
        this.latest ??= parent;
      } else if (!(await this.add(sequence, parent, runs))) {
        refused = sequence;
        continue;
      }
      if (page.length < MAX_RUNS) return (await this.nextPlace()).parent;
      afterId = page.at(-1)!.id;
      await setImmediate();
    }
  }

  /** Never builds on a forgery, and never fills a gap, so that both stay visible. */
  private async nextPlace(): Promise<{ sequence: number; parent?: CheckpointHeader }> {
    const stored = await this.source.store.lastCheckpoint();
    const last = stored && openCheckpoint(stored, this.source.keyring);
    const { latest } = this;
    const isAhead = last && last.sequence > (latest?.sequence ?? 0);
    const parent = isAhead ? last : latest;
    if ((stored && !last) || (parent && (!last || pinOf(last) !== pinOf(parent)))) {
      this.report('The latest checkpoint was edited or removed.');
    }
    return { sequence: Math.max(stored?.sequence ?? 0, latest?.sequence ?? 0) + 1, parent };
  }

  private async add(sequence: number, parent: CheckpointHeader | undefined, runs: RunRecord[]) {
    const { store, keyring } = this.source;
    const sections = sectionsOf(runs);
    const salt = randomBytes(16).toString('base64url');
    const header: CheckpointHeader = {
      sequence,
      time: new Date().toISOString(),
      previous: parent ? checkpointHash(parent) : '',
      seen: this.latest && this.latest !== parent ? pinOf(this.latest) : null,
      root: new SectionTree(sections, salt).root,
      key: this.key.name,
    };
    const hash = checkpointHash(header);
    const proofs = { signature: this.key.sign(hash), ...macsOf(hash, keyring) };
    const text = JSON.stringify({ type: 'checkpoint', ...header, ...proofs, salt, sections });
    const added = await store.addCheckpoint({ sequence, text }, runs);
    if (added) this.latest = header;
    return added;
  }

  private report(finding: string): void {
    if (this.reported.has(finding)) return;
    this.reported.add(finding);
    this.source.logger.error(`${finding} Export the evidence and verify it.`);
  }
}
