import { existsSync } from 'node:fs';
import { resolve } from 'node:path';

/** A path inside the corpus, which is `$TOOLGATE_CORPUS` or `../shared/corpus`. */
export function corpusPath(...parts: string[]): string {
  const path = resolve(process.env.TOOLGATE_CORPUS || '../shared/corpus', ...parts);
  if (!existsSync(path)) {
    throw new Error(`The corpus has no ${path}. Set TOOLGATE_CORPUS to the folder that holds it.`);
  }
  return path;
}
