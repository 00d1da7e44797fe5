import { EMPTY_HEAD } from '../../journal/evidence-chain.js';
import type { Claim, RunLine } from '../format.js';
import { followLink } from '../../journal/evidence-chain.js';
import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import type { EvidenceProblemCode, Flag } from './report.js';

/** What one checkpoint signed about a run. */
interface Signed {
  readonly checkpoint: number;
  readonly records: number;
  readonly head: string;
}

interface OpenRun extends RunLine {
  /** The claims not reached yet, the nearest last. */
  readonly ahead: Signed[];
  readonly covered: number;
  read: number;
  /** How many records a checkpoint has confirmed so far. */
  confirmed: number;
  link: string;
  failed: boolean;
}

/** Checks each run's chain against its row, and against all that checkpoints signed about it. */
export class RunCheck {
  readonly totals = { runs: 0, records: 0, uncoveredRecords: 0 };
  uncoveredSince?: string;
  private readonly expected = new Map<string, Signed[]>();
  private run?: OpenRun;

  constructor(private readonly flag: Flag) {}

  expect([id, records, head]: Claim, checkpoint: number): void {
    const signed = { checkpoint, records, head };
    if (!this.expected.get(id)?.push(signed)) this.expected.set(id, [signed]);
  }

  open(line: RunLine): void {
    this.close();
    if (typeof line.id !== 'string' || !Number.isInteger(line.records)) {
      throw new TypeError('Not a run');
    }
    const ahead = (this.expected.get(line.id) ?? []).sort((a, b) => b.records - a.records);
    this.expected.delete(line.id);
    const covered = ahead[0]?.records ?? 0;
    this.run = { ...line, ahead, covered, read: 0, confirmed: 0, link: EMPTY_HEAD, failed: false };
    this.totals.runs++;
  }

  addRecord(line: string): void {
    const { run } = this;
    if (!run) throw new TypeError('A record outside a run');
    this.totals.records++;
    if (run.failed) return;
    const sequence = ++run.read;
    const link = followLink(run.link, line);
    if (!link) return this.fail('record-altered', sequence, 'was edited, removed or moved');
    if (sequence > run.records) return this.fail('record-altered', sequence, 'was added');
    run.link = link;

    while (run.ahead.at(-1)?.records === sequence) {
      const { head, checkpoint } = run.ahead.pop()!;
      if (head !== link) return this.rewritten(`checkpoint ${checkpoint} signed`, checkpoint);
      run.confirmed = sequence;
    }
    if (sequence > run.covered) this.totals.uncoveredRecords++;
    if (sequence === run.covered + 1) {
      const { time } = JSON.parse(line) as EvidenceRecord;
      if (!this.uncoveredSince || time < this.uncoveredSince) this.uncoveredSince = time;
    }
  }

  addFault(id: string): void {
    if (this.run?.id === id) {
      return this.fail('record-altered', this.run.read + 1, 'was replaced in the database');
    }
    this.open({ type: 'run', id, records: 0, head: EMPTY_HEAD });
    this.fail('run-altered', 1, "cannot be trusted: the run's row was edited or forged");
  }

  /** After the last run. */
  finish(): void {
    this.close();
    for (const [workflowRunId, [signed]] of this.expected) {
      const { checkpoint } = signed!;
      const message = `Run ${workflowRunId}, which checkpoint ${checkpoint} signed, was removed.`;
      this.flag({ code: 'run-missing', message, workflowRunId, sequence: 1, checkpoint });
    }
  }

  private close(): void {
    const { run } = this;
    if (!run) return;
    const unreached = run.ahead.at(-1)?.checkpoint;
    if (run.read < Math.max(run.records, run.covered)) {
      this.fail('record-missing', run.read + 1, 'is missing: the run was cut short', unreached);
    } else if (run.link !== run.head) this.rewritten("the run's row says");
    this.run = undefined;
  }

  /** A chain that was hashed afresh shows only that something since the last good point differs. */
  private rewritten(source: string, checkpoint?: number): void {
    const { confirmed, read } = this.run!;
    const what = `or a later one, up to ${read}, is not what ${source}`;
    this.fail('record-altered', confirmed + 1, what, checkpoint);
  }

  private fail(code: EvidenceProblemCode, sequence: number, what: string, checkpoint?: number) {
    const run = this.run!;
    if (run.failed) return;
    run.failed = true;
    const message = `Record ${sequence} of run ${run.id} ${what}.`;
    this.flag({ code, message, workflowRunId: run.id, sequence, checkpoint });
  }
}
