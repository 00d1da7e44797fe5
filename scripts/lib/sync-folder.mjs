import fs from 'node:fs';
import { dirname, join } from 'node:path';

/**
 * Makes `folder` hold exactly `files` (relative path to text). Each file is replaced atomically and
 * the folder is never emptied, so a running app or a second build always reads whole files.
 */
export function syncFolder(folder, files) {
  for (const [name, text] of files) {
    const path = join(folder, name);
    if (fs.existsSync(path) && fs.readFileSync(path, 'utf8') === text) continue;
    const temporary = `${path}.${process.pid}.tmp`;
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(temporary, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    fs.renameSync(temporary, path);
  }

  const wanted = new Set([...files.keys()].map((name) => join(folder, name)));
  for (const name of fs.readdirSync(folder, { recursive: true })) {
    const path = join(folder, name);
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    // A file younger than this process belongs to a build that is running beside it.
    const isStale = stats?.isFile() && stats.mtimeMs < performance.timeOrigin;
    if (isStale && !wanted.has(path)) fs.rmSync(path, { force: true });
  }
}
