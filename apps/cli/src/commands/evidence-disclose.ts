import { Readable } from 'node:stream';
import { DISCLOSE_PERMISSION } from '#core';
import { CliError, defineCommand } from '../command.js';
import { readJsonFile, writeNewFile } from '../files.js';
import { printJson } from '../output.js';
import { READER_OPTIONS, withWriter } from '../reader.js';

export const evidenceDisclose = defineCommand({
  options: {
    call: { value: 'position', help: "The call's position in the run, from 0. Required" },
    by: { value: 'id', help: 'Who you are, for the evidence. Required' },
    input: { value: 'path', help: "A JSON file with the call's input, if the run has been pruned" },
    out: { value: 'path', help: 'A new file to write. Default: standard output' },
    ...READER_OPTIONS,
  },
  notes:
    'The disclosure is added to the evidence. Holding the secret stands in for the permission.\n' +
    'An auditor checks it with `toolgate evidence verify --disclosure`.',
  async run(values, workflowRunId) {
    const { call, by: id, out } = values;
    if (!/^\d{1,9}$/.test(call ?? ''))
      throw new CliError("Give the call's position with --call. `toolgate runs show` lists them.");
    if (!id) throw new CliError('Say who you are with --by.');
    const input =
      values.input === undefined ? undefined : await readJsonFile('input', values.input);
    const disclose = () =>
      withWriter(values, async ({ runs, evidence }) => {
        const { tenantId } = await runs.get(workflowRunId);
        const by = { id, tenantId, permissions: [DISCLOSE_PERMISSION] };
        return evidence.disclose(workflowRunId, { call: Number(call), by, input });
      });
    if (!out) return printJson(await disclose());
    await writeNewFile(out, async () =>
      Readable.from(`${JSON.stringify(await disclose(), null, 2)}\n`),
    );
  },
});
