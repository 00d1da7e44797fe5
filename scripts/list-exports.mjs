// Writes every entry point's exports to exports.txt, so that a change to the public API shows in
// review. With --check, it fails instead if that file is out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { manifest, readConfig, root } from './lib/project.mjs';

const listPath = join(root, 'exports.txt');
const entryPoints = Object.entries(manifest.exports).flatMap(([subpath, conditions]) => {
  const source = conditions['toolgate-source'];
  return source ? { name: manifest.name + subpath.slice(1), file: join(root, source) } : [];
});
const program = ts.createProgram(
  entryPoints.map(({ file }) => file),
  readConfig().options,
);
const checker = program.getTypeChecker();

function linesOf({ name, file }) {
  const module = checker.getSymbolAtLocation(program.getSourceFile(file));
  // The module's own type has only what exists at run time.
  const values = new Set(
    checker
      .getTypeOfSymbol(module)
      .getProperties()
      .map((each) => each.name),
  );
  return checker
    .getExportsOfModule(module)
    .map((each) => each.name)
    .toSorted()
    .map((each) => `${name} ${values.has(each) ? '' : 'type '}${each}`);
}

const lines = entryPoints.flatMap(linesOf);
if (process.argv.includes('--check')) {
  const listed = readFileSync(listPath, 'utf8').trim().split(/\r?\n/);
  const changes = [
    ...lines.filter((line) => !listed.includes(line)).map((line) => `+ ${line}`),
    ...listed.filter((line) => !lines.includes(line)).map((line) => `- ${line}`),
  ];
  if (changes.length > 0) {
    console.error(
      `${changes.join('\n')}\nThe public API has changed. If that is meant, run: npm run exports`,
    );
    process.exitCode = 1;
  }
} else {
  writeFileSync(listPath, `${lines.join('\n')}\n`);
}
