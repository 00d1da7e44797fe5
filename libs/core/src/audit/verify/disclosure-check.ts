import type { EvidenceRecord } from '../../contracts/evidence-record.js';
import { isRunId } from '../../journal/run-record.js';
import { digestWithSalt } from '../../shared/crypto/commitment.js';
import { UsageException } from '../../shared/errors/usage-exception.js';
import { canonical } from '../../shared/values/canonical.js';
import { RECORD_START, type Disclosure } from '../format.js';
import type { Flag, ProvedCall } from './report.js';

function isDisclosure(given: Partial<Disclosure> | null): boolean {
  const { type, workflowRunId, call, inputs } = given ?? {};
  const isInput = (each: Partial<Disclosure['inputs'][number]> | null) =>
    each?.input !== undefined && typeof each.salt === 'string' && /^[\w-]{43}$/.test(each.salt);
  return (
    type === 'disclosure' &&
    isRunId(workflowRunId) &&
    Number.isInteger(call) &&
    Array.isArray(inputs) &&
    inputs.length > 0 &&
    inputs.every(isInput)
  );
}

/** Checks that each disclosed input is one that its call's records stand for. */
export class DisclosureCheck {
  /** The records of the runs that the disclosures are about. */
  private readonly records = new Map<string, EvidenceRecord[]>();

  constructor(
    private readonly disclosures: readonly Disclosure[],
    private readonly flag: Flag,
  ) {
    if (!Array.isArray(disclosures) || !disclosures.every(isDisclosure))
      throw new UsageException('A disclosure is not in the form that evidence.disclose() gives.');
    for (const { workflowRunId } of disclosures) this.records.set(workflowRunId, []);
  }

  addRecord(line: string): void {
    if (this.records.size === 0) return;
    const start = RECORD_START.length + 1;
    const id = line.slice(start, line.indexOf('"', start));
    this.records.get(id)?.push(JSON.parse(line) as EvidenceRecord);
  }

  finish(): ProvedCall[] {
    return this.disclosures.flatMap((disclosure) => this.prove(disclosure) ?? []);
  }

  private prove({ workflowRunId, call, inputs: given }: Disclosure): ProvedCall | undefined {
    const records = (this.records.get(workflowRunId) ?? []).filter(
      // In a nested run's first record, `call` is that of the outer run.
      (record) => record.call === call && !record.parentRunId,
    );
    const inputs = given.map(({ input, salt }) => {
      const inputDigest = digestWithSalt({ workflowRunId, call, text: canonical(input) }, salt);
      return { input, inputDigest };
    });
    const isRecorded = ({ inputDigest }: { inputDigest: string }) =>
      records.some((record) => record.inputDigest === inputDigest);
    const toolName = records.find((record) => record.toolName)?.toolName;
    if (toolName && inputs.every(isRecorded))
      return { workflowRunId, call, toolName, inputs, records };

    const message =
      records.length === 0
        ? `The export has no record of call ${call} of run ${workflowRunId}, which is disclosed.`
        : `An input that is disclosed for call ${call} of run ${workflowRunId} is not what its records stand for.`;
    this.flag({ code: 'disclosure-unproved', message, workflowRunId });
    return undefined;
  }
}
