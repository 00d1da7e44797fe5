import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Toolgate } from 'toolgate/standalone';
import { keepNewToolgatesDormant, type Class } from '#core';
import { CliError } from './command.js';
import { divertStdout } from './output.js';

const USUAL_NAMES = ['AppModule', 'toolgate', 'default'];

/** By shape, since the application may have loaded the other build of this package. */
const isToolgate = (value: unknown): value is Toolgate =>
  typeof (value as Partial<Toolgate> | undefined)?.catalogue === 'function';

const isNestModule = (value: unknown): value is Class =>
  typeof value === 'function' && Reflect.hasMetadata('imports', value);

export async function exportsOf(path: string): Promise<Record<string, unknown>> {
  if (!existsSync(path)) throw new CliError(`${path} does not exist. Is the application built?`);
  if (/\.[cm]?ts$/.test(path)) throw new CliError('Give the compiled JavaScript, not the source.');
  const loaded = (await import(pathToFileURL(resolve(path)).href)) as Record<string, unknown>;
  // Node does not always find the names that a CommonJS module exports.
  const { default: main } = loaded;
  return typeof main === 'object' && !isToolgate(main) ? { ...loaded, ...main } : loaded;
}

async function findApplication(path: string, wanted: string | undefined) {
  const found = new Map<string, Toolgate | Class>();
  for (const [name, exported] of Object.entries(await exportsOf(path))) {
    // Without top-level await, a module can only export the promise of a Toolgate.
    const value: unknown = await exported;
    if (isToolgate(value) || isNestModule(value)) found.set(name, value);
  }
  const names = [...found.keys()];
  const name =
    wanted ?? (names.length === 1 ? names[0] : USUAL_NAMES.find((each) => found.has(each)));
  const application = found.get(name ?? '');
  if (application) return application;
  throw new CliError(
    names.length === 0
      ? `${path} exports neither a Nest module nor a Toolgate.`
      : `Choose one with --export: ${names.join(', ')}.`,
  );
}

export const EXPORT_OPTION = {
  export: { value: 'name', help: 'The export to use, if there are several' },
} as const;

export const MODULE_NOTE =
  'The module is compiled JavaScript that exports a Nest module, such as dist/app.module.js,\n' +
  'or a Toolgate from createToolgate(). It is imported, so its code runs, but Toolgate is not started.';

/** Imports an application's module, and never starts it. Nest is loaded only for a Nest module. */
export async function withApplication<T>(
  path: string,
  name: string | undefined,
  use: (toolgate: Toolgate) => Promise<T>,
): Promise<T> {
  divertStdout();
  keepNewToolgatesDormant();
  const found = await findApplication(path, name);
  const toolgate = isToolgate(found) ? found : await (await import('#nest')).toolgateOf(found);
  try {
    return await use(toolgate);
  } finally {
    await toolgate.close();
  }
}
