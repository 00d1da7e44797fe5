import { createReadStream } from 'node:fs';
import { verifyEvidence, type EvidenceReport } from '#core';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { readOptionFile } from '../files.js';
import { print, printJson, table, visible } from '../output.js';

export const evidenceVerify = defineCommand({
  options: {
    key: { value: 'path', repeats: true, help: 'A file of public keys. Required; may be repeated' },
    'retired-key': { value: 'path', repeats: true, help: 'Keys that count only for checkpoints' },
    pin: { value: 'pin', repeats: true, help: 'A checkpoint seen earlier, which must be there' },
    'allow-filtered': { help: 'Accept an export of some runs only' },
    ...JSON_OPTION,
  },
  notes: 'Give - as the file to read standard input. The exit code is 1 if it does not verify.',
  async run(values, file) {
    if (!values.key) {
      throw new CliError('Give the public key with --key. `toolgate evidence key` prints it.');
    }
    const publicKey = await Promise.all(values.key.map((path) => readOptionFile('key', path)));
    const report = await verifyEvidence(file === '-' ? process.stdin : createReadStream(file), {
      publicKey,
      retiredKey: await Promise.all(
        (values['retired-key'] ?? []).map((path) => readOptionFile('retired-key', path)),
      ),
      pin: values.pin,
      allowFiltered: values['allow-filtered'],
    });
    await (values.json ? printJson(report) : print(report.ok ? passed(report) : failed(report)));
    return report.ok ? 0 : 1;
  },
});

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
  return `OK: the export is intact and ${scope}.\n${table(facts, '  ')}`;
}

function failed({ problems }: EvidenceReport): string {
  const lines = problems.map(({ line, code, message }) => {
    const hint = code === 'filtered' ? ' Use --allow-filtered to accept it.' : '';
    return `  line ${line}: ${visible(message)}${hint} [${code}]`;
  });
  return ['FAILED: the export does not verify.', ...lines].join('\n');
}
