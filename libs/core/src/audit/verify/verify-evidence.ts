import { createHash } from 'node:crypto';
import { UsageException } from '../../shared/errors/usage-exception.js';
import {
  claimsWithin,
  endLine,
  exportStatement,
  FORMAT,
  isFiltered,
  readPin,
  RECORD_START,
  type ControlLine,
  type Disclosure,
  type EndLine,
  type HeaderLine,
} from '../format.js';
import { TrustedKeys } from '../keys.js';
import { CheckpointCheck } from './checkpoint-check.js';
import { DisclosureCheck } from './disclosure-check.js';
import { readLines, type EvidenceSource } from './lines.js';
import type { EvidenceProblem, EvidenceProblemCode, EvidenceReport, Flag } from './report.js';
import { RunCheck } from './run-check.js';

const MAX_PROBLEMS = 100;

/** What a verifier trusts and expects. */
export interface VerifyEvidenceOptions {
  /** In PEM form. Give several if the signing key has changed. */
  readonly publicKey: string | readonly string[];
  /** Keys that someone else may have by now. They count for checkpoints, but not for the export. */
  readonly retiredKey?: string | readonly string[];
  /** The `pin` of checkpoints seen earlier, which the export must still hold. */
  readonly pin?: string | readonly string[];
  /** Accepts an export of some runs only. The report's `filter` says which. */
  readonly allowFiltered?: boolean;
  /** From `evidence.disclose`. The export verifies only if it proves each of them. */
  readonly disclosures?: readonly Disclosure[];
}

/** Checks an export offline, with no secret. It rejects only for bad options or a failed read. */
export async function verifyEvidence(
  lines: EvidenceSource,
  options: VerifyEvidenceOptions,
): Promise<EvidenceReport> {
  const verification = new Verification(options);
  for await (const line of readLines(lines)) {
    if (!verification.read(line)) break;
  }
  return verification.report();
}

class Verification {
  private readonly problems: EvidenceProblem[] = [];
  private readonly flag: Flag = (problem) => {
    if (this.problems.length < MAX_PROBLEMS) this.problems.push({ ...problem, line: this.line });
  };
  private readonly digest = createHash('sha256');
  private readonly runs = new RunCheck(this.flag);
  private readonly keys: TrustedKeys;
  private readonly retired?: TrustedKeys;
  private readonly checkpoints: CheckpointCheck;
  private readonly disclosures: DisclosureCheck;
  private readonly pins: string[];
  private header?: HeaderLine;
  private within = claimsWithin({});
  private line = 0;
  private ended = false;

  constructor(private readonly options: VerifyEvidenceOptions) {
    this.keys = new TrustedKeys(options.publicKey);
    const retired = [options.retiredKey ?? []].flat();
    this.retired = retired.length > 0 ? new TrustedKeys(retired) : undefined;
    const all = new TrustedKeys([options.publicKey, retired].flat());
    this.checkpoints = new CheckpointCheck(all, this.flag);
    this.disclosures = new DisclosureCheck(options.disclosures ?? [], this.flag);
    this.pins = [options.pin ?? []].flat().map((pin) => pin.trim());
    if (!this.pins.every(readPin)) {
      throw new UsageException("A pin is a checkpoint's number, a colon and its hash.");
    }
  }

  /** Says whether there is any point in reading on. */
  read(text: string | undefined): boolean {
    this.line++;
    if (text === '') return true;
    if (text === undefined) return this.fail('malformed', 'The line is longer than 16 MiB.');
    if (this.ended) return this.fail('malformed', 'There is more after the end of the export.');
    if (!this.header) return this.begin(text);
    try {
      if (text.startsWith(RECORD_START)) {
        this.runs.addRecord(text);
        this.disclosures.addRecord(text);
      } else this.control(text);
    } catch {
      // The line is untrusted: whatever shape makes a check throw is a finding, not a crash.
      this.fail('malformed', 'The line is damaged, cut off or out of place.');
    }
    if (!this.ended) this.digest.update(`${text}\n`);
    return this.problems.length < MAX_PROBLEMS;
  }

  report(): EvidenceReport {
    const { header, problems, runs, checkpoints } = this;
    if (header && !this.ended) this.fail('cut-off', 'The export stops before its last line.');
    if (problems.length === 0 && runs.totals.records === 0) {
      this.fail('empty', 'The export holds no records, so it proves nothing.');
    }
    const filter = header && isFiltered(header.filter) ? header.filter : undefined;
    if (filter && !this.options.allowFiltered) {
      this.fail('filtered', 'The export is filtered, and a complete one was expected.');
    }
    const proved = this.disclosures.finish();
    return {
      ok: problems.length === 0,
      problems,
      filter,
      exportedAt: header?.time,
      ...runs.totals,
      checkpoints: checkpoints.count,
      uncoveredSince: runs.uncoveredSince,
      pin: checkpoints.pin,
      ...(this.options.disclosures && problems.length === 0 && { proved }),
    };
  }

  private begin(text: string): boolean {
    try {
      const header = JSON.parse(text) as HeaderLine;
      if (header.type === 'export' && header.format === FORMAT) {
        this.within = claimsWithin(header.filter);
        this.header = header;
        this.digest.update(`${text}\n`);
        return true;
      }
    } catch {
      // Not JSON, or not an object: the same finding as any other wrong first line.
    }
    return this.fail(
      'malformed',
      `This is not the start of an export in format ${FORMAT}, saved as UTF-8.`,
    );
  }

  private control(text: string): void {
    const line = JSON.parse(text) as ControlLine;
    const { runs, checkpoints } = this;
    if (line.type === 'checkpoint' && runs.totals.runs === 0) {
      if (!checkpoints.add(line, isFiltered(this.header!.filter))) return;
      for (const claim of line.sections.flatMap(this.within)) runs.expect(claim, line.sequence);
    } else if (line.type === 'run') runs.open(line);
    else if (line.type === 'fault' && line.id !== undefined) runs.addFault(line.id);
    else if (line.type === 'fault') checkpoints.addFault(line.checkpoint!);
    else if (line.type === 'end') this.end(line, text);
    else throw new TypeError('Not a line of an export');
  }

  private end(line: EndLine, text: string): void {
    const { seen } = this.header!;
    this.ended = true;
    this.runs.finish();
    for (const pin of this.pins) this.checkpoints.requirePin(pin, 'is pinned');
    if (seen) this.checkpoints.requirePin(seen, 'the exporting process saw');
    if (this.retired?.has(line.key)) {
      this.fail('unknown-key', 'The export is signed with a key that is retired.');
    } else if (!this.keys.has(line.key)) {
      this.fail('unknown-key', 'The export is signed with a key that was not given.');
    } else if (
      text !== endLine(line) ||
      !this.keys.verify(exportStatement(this.digest.digest('base64url')), line)
    ) {
      this.fail('export-altered', 'The file was changed after it was exported.');
    }
  }

  private fail(code: EvidenceProblemCode, message: string): false {
    this.flag({ code, message });
    return false;
  }
}
