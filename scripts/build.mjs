// Builds libs to dist/esm and dist/cjs, and apps to dist/apps. Type errors fail it after the emit.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import ts from 'typescript';
import { manifest, readConfig, report, root } from './lib/project.mjs';
import { syncFolder } from './lib/sync-folder.mjs';

const dist = join(root, 'dist');
/** Path inside dist, to text. */
const output = new Map();

function buildUi() {
  const script = join(root, 'scripts/build-ui.mjs');
  if (!existsSync(script)) return;
  const { status } = spawnSync(process.execPath, [script], { cwd: root, stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}

/** Calls `write` with the top folder, the path inside it and the text of each emitted file. */
function compile(overrides, write) {
  const { fileNames, options, errors } = readConfig('tsconfig.json', {
    outDir: dist,
    ...overrides,
  });
  const program = ts.createProgram(fileNames, options);
  const diagnostics = options.noCheck ? [] : ts.getPreEmitDiagnostics(program);
  const emitted = program.emit(undefined, (path, text) => {
    const [folder, ...rest] = path.slice(dist.length + 1).split('/');
    write(folder, rest.join('/'), text);
  });
  report([...errors, ...diagnostics, ...emitted.diagnostics]);
}

/**
 * Replaces `#core` and the like with paths. The root's `imports` do not reach into dist/cjs, which
 * has its own package.json, and `moduleResolution: node10` does not read them at all.
 */
function withRelativeImports(path, text) {
  return text.replace(/(?<=(?:from |import[ (]|require\()['"])#[\w/-]+/g, (name) => {
    if (!manifest.imports[name]) return name;
    const target = posix.relative('dist/esm', manifest.imports[name].default);
    return posix.relative(posix.dirname(path), target).replace(/^(?!\.)/, './');
  });
}

function buildEsm() {
  compile({ declaration: true, stripInternal: true }, (folder, path, text) => {
    const isDeclaration = path.endsWith('.d.ts');
    if (folder === 'apps' && !isDeclaration) output.set(`apps/${path}`, text);
    if (folder !== 'libs') return;
    for (const format of isDeclaration ? ['esm', 'cjs'] : ['esm']) {
      output.set(`${format}/${path}`, withRelativeImports(path, text));
    }
  });
}

function buildCommonJs() {
  // Unlike `nodenext`, this turns `import()` into `require`, which Jest needs in a CommonJS app.
  const format = {
    module: ts.ModuleKind.CommonJS,
    moduleResolution: ts.ModuleResolutionKind.Bundler,
  };
  compile({ ...format, noCheck: true }, (folder, path, text) => {
    if (folder === 'libs') output.set(`cjs/${path}`, withRelativeImports(path, text));
  });
  output.set('cjs/package.json', '{ "type": "commonjs" }\n');
}

buildUi();
buildEsm();
buildCommonJs();
syncFolder(dist, output);
