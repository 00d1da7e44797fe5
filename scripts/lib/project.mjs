import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';

export const root = resolve(import.meta.dirname, '../..');
export const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** The options and files of a tsconfig, with `overrides` on top. */
export function readConfig(path = 'tsconfig.json', overrides = {}) {
  return ts.getParsedCommandLineOfConfigFile(resolve(root, path), overrides, {
    ...ts.sys,
    onUnRecoverableConfigFileDiagnostic(diagnostic) {
      throw new Error(ts.flattenDiagnosticMessageText(diagnostic.messageText, '\n'));
    },
  });
}

/** Prints diagnostics as tsc does. If there are any, the process will exit with a failure. */
export function report(diagnostics) {
  if (diagnostics.length === 0) return;
  process.exitCode = 1;
  process.stdout.write(
    ts.formatDiagnostics(ts.sortAndDeduplicateDiagnostics(diagnostics), {
      getCanonicalFileName: (name) => name,
      getCurrentDirectory: () => root,
      getNewLine: () => '\n',
    }),
  );
}
