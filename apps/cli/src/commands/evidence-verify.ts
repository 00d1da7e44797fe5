import { createReadStream } from 'node:fs';
import {
  verifyEvidence,
  type Disclosure,
  type EvidenceRecord,
  type EvidenceReport,
  type ProvedCall,
} from '#core';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { readJsonFile, readOptionFile } from '../files.js';
import { print, printJson, table, visible } from '../output.js';
import { describeRequirement } from '../requirement.js';

export const evidenceVerify = defineCommand({
  options: {
    key: { value: 'path', repeats: true, help: 'A file of public keys. Required; may be repeated' },
    'retired-key': { value: 'path', repeats: true, help: 'Keys that count only for checkpoints' },
    pin: { value: 'pin', repeats: true, help: 'A checkpoint seen earlier, which must be there' },
    'allow-filtered': { help: 'Accept an export of some runs only' },
    disclosure: {
      value: 'path',
      repeats: true,
      help: 'A disclosed call, which the export must prove; may be repeated',
    },
    ...JSON_OPTION,
  },
  notes: 'Give - as the file to read standard input. The exit code is 1 if it does not verify.',
  async run(values, file) {
    if (!values.key) {
      throw new CliError('Give the public key with --key. `toolgate evidence key` prints it.');
    }
    const publicKey = await Promise.all(values.key.map((path) => readOptionFile('key', path)));
    const disclosures =
      values.disclosure &&
      (await Promise.all(values.disclosure.map((path) => readJsonFile('disclosure', path))));
    const report = await verifyEvidence(file === '-' ? process.stdin : chunksOf(file), {
      publicKey,
      retiredKey: await Promise.all(
        (values['retired-key'] ?? []).map((path) => readOptionFile('retired-key', path)),
      ),
      pin: values.pin,
      disclosures: disclosures as Disclosure[] | undefined,
      allowFiltered: values['allow-filtered'],
    });
    await (values.json ? printJson(report) : print(report.ok ? passed(report) : failed(report)));
    return report.ok ? 0 : 1;
  },
});

/** Opens the file only when it is read: a stream that fails with no reader ends the process. */
async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  yield* createReadStream(path);
}

function passed(report: EvidenceReport): string {
  const { filter, uncoveredRecords, uncoveredSince } = report;
  const facts = [
    ['Exported', report.exportedAt],
    ['Runs', report.runs],
    ['Records', report.records],
    ['Checkpoints', report.checkpoints],
    ['Not yet covered', uncoveredSince ? `${uncoveredRecords}, since ${uncoveredSince}` : 0],
    ['Pin', report.pin],
  ];
  const scope = filter ? `filtered by ${JSON.stringify(filter)}` : 'complete';
  const summary = `OK: the export is intact and ${scope}.\n${table(facts, '  ')}`;
  return [summary, ...(report.proved ?? []).map(proved)].join('\n\n');
}

/** Each record says which input it is about, so that one that was left out of the file shows. */
function proved({ workflowRunId, call, toolName, inputs, records }: ProvedCall): string {
  const inputOf = ({ inputDigest }: EvidenceRecord) => {
    const position = inputs.findIndex((each) => each.inputDigest === inputDigest);
    return inputDigest && (position < 0 ? 'NOT DISCLOSED' : `input ${position + 1}`);
  };
  const rows = records.map((record) => [
    record.time,
    record.event ?? `${record.enforcementPoint ?? record.family} ${record.decision}`,
    inputOf(record),
    record.actorId,
    record.requirement ? describeRequirement(record.requirement) : record.reasonCode,
  ]);
  const { principalId, tenantId } = records[0] ?? {};
  const facts = [
    ['Requester', principalId ?? undefined],
    ['Tenant', tenantId ?? undefined],
    ...inputs.map(({ input }, position) => [`Input ${position + 1}`, JSON.stringify(input)]),
  ];
  return [
    visible(`PROVED: call ${call} of run ${workflowRunId}, to ${toolName}.`),
    `${table(facts, '  ')}\n`,
    table([['TIME', 'RECORD', 'ABOUT', 'BY', 'DETAIL'], ...rows], '  '),
  ].join('\n');
}

function failed({ problems }: EvidenceReport): string {
  const lines = problems.map(({ line, code, message }) => {
    const hint = code === 'filtered' ? ' Use --allow-filtered to accept it.' : '';
    return `  line ${line}: ${visible(message)}${hint} [${code}]`;
  });
  return ['FAILED: the export does not verify.', ...lines].join('\n');
}
