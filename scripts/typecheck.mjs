// Type-checks the server code, then each `ui` folder, which is browser code with its own tsconfig.
import ts from 'typescript';
import { readConfig, report, root } from './lib/project.mjs';

const browserConfigs = ts.sys.readDirectory(
  root,
  ['.json'],
  ['**/node_modules'],
  ['libs/**/ui/tsconfig.json', 'apps/**/ui/tsconfig.json'],
);

for (const path of ['tsconfig.json', ...browserConfigs]) {
  const { fileNames, options, errors } = readConfig(path, { noEmit: true });
  report([...errors, ...ts.getPreEmitDiagnostics(ts.createProgram(fileNames, options))]);
}
