import { checkpointHash, pinOf, readPin, type CheckpointLine } from '../format.js';
import type { TrustedKeys } from '../keys.js';
import { rootFromProof, SectionTree } from '../section-tree.js';
import type { Flag } from './report.js';

/** Checks that the checkpoints of an export are one signed, unbroken chain. */
export class CheckpointCheck {
  count = 0;
  pin?: string;
  private last = 0;
  private readonly hashes = new Map([[0, '']]);
  private readonly unknownKeys = new Set<string>();

  constructor(
    private readonly keys: TrustedKeys,
    private readonly flag: Flag,
  ) {}

  /** Says whether the checkpoint's sections can be believed. */
  add(line: CheckpointLine, filtered: boolean): boolean {
    const { sequence, sections, root, salt } = line;
    const hash = checkpointHash(line);
    this.advance(sequence);
    if (!this.keys.has(line.key)) return this.unknownKey(line);
    const intact = filtered
      ? sections.every((section) => rootFromProof(section) === root)
      : new SectionTree(sections, salt!).root === root;
    if (!intact || !this.keys.verify(hash, line)) return this.altered(sequence, 'was edited');

    if ((this.hashes.get(sequence - 1) ?? line.previous) !== line.previous) {
      this.altered(sequence, 'does not follow from the one before it');
    }
    if (line.seen) this.requirePin(line.seen, `the signer of checkpoint ${sequence} saw`);
    this.hashes.set(sequence, hash);
    this.pin = pinOf(line);
    return true;
  }

  addFault(sequence: number): void {
    this.advance(sequence);
    this.altered(sequence, 'was edited or forged in the database');
  }

  requirePin(pin: string, source: string): void {
    const { sequence, hash } = readPin(pin)!;
    if (this.hashes.get(sequence) === hash) return;
    const message = `Checkpoint ${sequence}, which ${source}, was removed or replaced.`;
    this.flag({ code: 'pin-mismatch', message, checkpoint: sequence });
  }

  private advance(sequence: number): void {
    if (!Number.isInteger(sequence)) throw new TypeError('Not a sequence number');
    const checkpoint = this.last + 1;
    if (sequence > checkpoint) {
      const message = `Checkpoint ${checkpoint} is missing or out of order.`;
      this.flag({ code: 'checkpoint-missing', message, checkpoint });
    }
    if (sequence < checkpoint) this.altered(sequence, 'is repeated or out of order');
    this.last = Math.max(sequence, this.last);
    this.count++;
  }

  private altered(checkpoint: number, what: string): false {
    const message = `Checkpoint ${checkpoint} ${what}.`;
    this.flag({ code: 'checkpoint-altered', message, checkpoint });
    return false;
  }

  private unknownKey({ key, sequence }: CheckpointLine): false {
    if (!this.unknownKeys.has(key)) {
      const message = `Checkpoint ${sequence} is signed with a key that was not given. If the signing key has changed, give each public key.`;
      this.flag({ code: 'unknown-key', message, checkpoint: sequence });
    }
    this.unknownKeys.add(key);
    return false;
  }
}
