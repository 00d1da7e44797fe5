import { randomBytes } from 'node:crypto';
import { closeSync, existsSync, fsyncSync, openSync } from 'node:fs';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { StoreException } from '#core';
import { errorCode } from '../sql/driver.js';

export const generateSecret = () => randomBytes(32).toString('base64url');

/** Makes `.toolgate/` under the working directory, hidden from Git, and returns its path. */
export async function prepareFolder(): Promise<string> {
  const folder = resolve('.toolgate');
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await createOnce(join(folder, '.gitignore'), '*\n');
  return folder;
}

/** Reads the folder's key, generating it first if there is none. */
export async function readKey(folder: string): Promise<string> {
  const path = join(folder, 'secret');
  await createOnce(path, `${generateSecret()}\n`);
  const key = (await readFile(path, 'utf8')).trim();
  if (key === '') {
    throw new StoreException(
      `The key file ${path} is empty. Restore it, or delete it along with the data it sealed.`,
    );
  }
  return key;
}

/** A link appears whole or not at all and never replaces a file, so racing processes agree. */
async function createOnce(path: string, content: string): Promise<void> {
  if (existsSync(path)) return;
  const draft = `${path}.${randomBytes(8).toString('hex')}`;
  try {
    await writeFile(draft, content, { flag: 'wx', mode: 0o600, flush: true });
    await link(draft, path);
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error;
  } finally {
    await rm(draft, { force: true });
  }
  syncFolder(dirname(path));
}

/** Data sealed with the key must not outlive the key's name in a power cut. */
function syncFolder(folder: string): void {
  if (process.platform === 'win32') return;
  // Under Yarn's Plug'n'Play, a FileHandle cannot sync.
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
