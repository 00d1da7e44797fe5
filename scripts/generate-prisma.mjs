// Generates the Prisma clients that `test:transactions` uses. Nothing is downloaded or reported.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { root } from './lib/project.mjs';

const env = {
  ...process.env,
  CHECKPOINT_DISABLE: '1',
  PRISMA_HIDE_UPDATE_MESSAGE: '1',
  // The command downloads its migration engine unless it is given a file. Generating never runs it.
  PRISMA_SCHEMA_ENGINE_BINARY: '/usr/bin/false',
};
const program = join(root, 'node_modules/prisma/build/index.js');

for (const name of ['postgres', 'sqlite']) {
  const schema = join(root, `test/transactions/prisma/${name}.prisma`);
  const args = [program, 'generate', '--no-hints', '--schema', schema];
  execFileSync(process.execPath, args, { env, stdio: 'inherit' });
}
