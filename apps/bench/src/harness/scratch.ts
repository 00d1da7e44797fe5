import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder: string | undefined;
let files = 0;

/** A path for a new file, which is deleted when this process ends. */
export function scratchFile(name: string): string {
  if (!folder) {
    const made = (folder = mkdtempSync(join(tmpdir(), 'toolgate-bench-')));
    process.on('exit', () => rmSync(made, { recursive: true, force: true }));
  }
  return join(folder, `${++files}-${name}`);
}
