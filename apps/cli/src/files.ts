import { readFile } from 'node:fs/promises';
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
