import { pipeline } from 'node:stream/promises';
import type { Evidence } from '#core';
import { CliError, defineCommand } from '../command.js';
import { writeNewFile } from '../files.js';
import { ignoreClosedPipe, stdout } from '../output.js';
import { readSigningKey, SIGNER_OPTIONS, withReader, withWriter } from '../reader.js';
import { readTenant, TENANT_OPTIONS } from '../tenant.js';

export const evidenceExport = defineCommand({
  options: {
    out: { value: 'path', help: 'A new file to write. Default: standard output' },
    ...TENANT_OPTIONS,
    run: { value: 'id', help: 'Only this run' },
    from: { value: 'time', help: 'Only runs last changed at or after this' },
    to: { value: 'time', help: 'Only runs created before this' },
    by: { value: 'id', help: 'Who you are. With it, the export is recorded as evidence' },
    ...SIGNER_OPTIONS,
  },
  notes: 'A time is 2026-03-01 (midnight UTC) or 2026-03-01T09:00:00+01:00.',
  async run(values) {
    const { out, run, from, to, by: id } = values;
    const filter = { ...readTenant(values), ...(run && { workflowRunId: run }), from, to };
    const write = async ({ evidence }: { evidence: Evidence }) => {
      if (await evidence.isEmpty(filter))
        throw new CliError('No run matches, so there is no evidence to export.');
      const lines = evidence.export(filter, { by: id === undefined ? undefined : { id } });
      await requireApplicationKey(evidence);
      await (out
        ? writeNewFile(out, () => lines)
        : pipeline(lines, stdout()).catch(ignoreClosedPipe));
    };
    await (id === undefined ? withReader : withWriter)(values, write, await readSigningKey(values));
  },
});

/** An export signed with any other key would fail for the auditor, and look like tampering. */
async function requireApplicationKey(evidence: Evidence): Promise<void> {
  const latest = (await evidence.checkpointKeys()).at(-1);
  if (latest === undefined || latest === (await evidence.publicKey())) return;
  throw new CliError(
    'The latest checkpoint is signed with another key. Give the evidence.signingKey that signed ' +
      'it in TOOLGATE_SIGNING_KEY or with --signing-key-file, or neither if the application has none.',
  );
}
