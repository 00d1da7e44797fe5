// Fails if a file of core imports from a later layer than its own. Type imports count too.
import { readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import ts from 'typescript';
import { root } from './lib/project.mjs';

const LAYERS = [
  'shared',
  'contracts',
  'schema',
  'declare',
  'policy',
  'state',
  'journal',
  'runner',
  'audit',
  'registry',
  'api',
];

const core = join(root, 'libs/core/src');
const folderOf = (path) => relative(core, path).split(sep)[0];
const files = ts.sys.readDirectory(core, ['.ts'], ['**/*.spec.ts'], ['*/**/*']);

const problems = files.flatMap((file) => {
  const [name, layer] = [relative(root, file), LAYERS.indexOf(folderOf(file))];
  if (layer < 0) return `${name} is in no layer.`;
  return ts
    .preProcessFile(readFileSync(file, 'utf8'))
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => folderOf(resolve(dirname(file), fileName)))
    .filter((folder) => !LAYERS.slice(0, layer + 1).includes(folder))
    .map((folder) => `${name} imports from ${folder}, which comes after ${LAYERS[layer]}.`);
});

for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
