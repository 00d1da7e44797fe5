import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Toolgate } from 'toolgate/standalone';
import type { Catalogue, Class } from '#core';
import { CliError } from './command.js';
import { divertStdout } from './output.js';

const USUAL_NAMES = ['AppModule', 'toolgate', 'default'];

/** By shape, since the application may have loaded the other build of this package. */
const isToolgate = (value: unknown): value is Toolgate =>
  typeof (value as Partial<Toolgate> | undefined)?.catalogue === 'function';

const isNestModule = (value: unknown): value is Class =>
  typeof value === 'function' && Reflect.hasMetadata('imports', value);

async function exportsOf(path: string): Promise<Record<string, unknown>> {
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

/** Imports an application's module and describes it. Nest is loaded only for a Nest module. */
export async function loadCatalogue(path: string, name: string | undefined): Promise<Catalogue> {
  divertStdout();
  const application = await findApplication(path, name);
  if (!isToolgate(application)) return (await import('#nest')).describeApplication(application);
  try {
    return await application.catalogue();
  } finally {
    await application.close();
  }
}
