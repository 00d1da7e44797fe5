import { open, readFile, rm } from 'node:fs/promises';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { CliError } from './command.js';

/** The path is left out, in case a secret was given in its place. */
export async function readOptionFile(option: string, path: string): Promise<string> {
  try {
    return (await readFile(path, 'utf8')).trim();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new CliError(`The file for --${option} could not be read (${code}).`);
  }
}

export async function readJsonFile(option: string, path: string): Promise<unknown> {
  const text = await readOptionFile(option, path);
  try {
    return JSON.parse(text);
  } catch {
    throw new CliError(`The file for --${option} is not JSON, saved as UTF-8.`);
  }
}

/** Writes what `produce` gives to a file that only its owner can read. One that exists is kept. */
export async function writeNewFile(
  path: string,
  produce: () => Readable | Promise<Readable>,
): Promise<void> {
  const file = await open(path, 'wx', 0o600).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
    throw new CliError(`${path} exists, and an earlier file is never overwritten.`);
  });
  try {
    await pipeline(await produce(), file.createWriteStream());
  } catch (error) {
    await file.close();
    await rm(path);
    throw error;
  }
}

/** From the option's file if it is given, and otherwise from the environment. */
export async function readSetting(
  option: string,
  path: string | undefined,
  variable: string,
): Promise<string | undefined> {
  if (path === undefined) return process.env[variable] || undefined;
  const text = await readOptionFile(option, path);
  if (text === '') throw new CliError(`The file for --${option} is empty.`);
  return text;
}
