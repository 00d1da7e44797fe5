import { Readable } from 'node:stream';
import type { Evidence } from './evidence.js';
import type { EvidenceFilter } from '../audit/filter.js';
import type { EvidenceFamily, EvidenceRecord } from '../contracts/evidence-record.js';

/** Gives one family's records, for a log pipeline. They are checked as they are read. */
export abstract class RuntimeEvidenceExporter {
  abstract readonly family: EvidenceFamily;

  constructor(private readonly evidence: Evidence) {}

  async *records(filter?: EvidenceFilter): AsyncIterable<EvidenceRecord> {
    for await (const record of this.evidence.records(filter)) {
      if (record.family === this.family) yield record;
    }
  }

  /** The records as JSON Lines. One family is not a whole chain, so `verifyEvidence` refuses it. */
  export(filter?: EvidenceFilter): Readable {
    const records = this.records(filter);
    return Readable.from(
      (async function* () {
        for await (const record of records) yield `${JSON.stringify(record)}\n`;
      })(),
    );
  }
}

/** Exports the decisions of the three tool gates. */
export class ToolPermissionRuntimeEvidenceExporter extends RuntimeEvidenceExporter {
  readonly family = 'tool.permission';
}

/** Exports the decisions on providers, answers and resumes. */
export class PolicyDecisionRuntimeEvidenceExporter extends RuntimeEvidenceExporter {
  readonly family = 'policy.decision';
}
