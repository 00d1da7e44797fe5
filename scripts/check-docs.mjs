// Type-checks each `ts` block of the manual as its own module, and follows each relative link.
// A block that starts with a comment such as `// src/shop.ts` is that file, and later blocks on its
// page can import it. Arguments, if any, name the pages to check.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import ts from 'typescript';
import { anchors, codeBlocks, links } from './lib/markdown.mjs';
import { readConfig, root } from './lib/project.mjs';

const read = (page) => readFileSync(resolve(root, page), 'utf8');
const pagesIn = (folder, options) =>
  readdirSync(join(root, folder), options)
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));

const fileNameOf = ({ code }) => /^\/\/ ([\w./-]+\.ts)\n/.exec(code)?.[1] ?? 'block.ts';

function typeProblems(blocks) {
  // The files are virtual, but inside the package, where `toolgate` resolves to the source.
  const pathIn = (n, block) => join(root, `docs/block-${n}`, fileNameOf(block));
  const checked = new Map(blocks.map((block, n) => [pathIn(n, block), block]));
  // Each block has its own folder, with the latest version of each file that its page has shown.
  const files = new Map(
    blocks.flatMap(({ page }, n) =>
      blocks
        .slice(0, n + 1)
        .filter((block) => block.page === page)
        .map((block) => [pathIn(n, block), block.code]),
    ),
  );
  const { options } = readConfig('tsconfig.json', { noEmit: true });
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path);
  host.fileExists = (path) => files.has(path) || ts.sys.fileExists(path);
  host.directoryExists = undefined;
  const program = ts.createProgram([...checked.keys()], options, host);

  return [...checked].flatMap(([path, { page, line }]) => {
    const file = program.getSourceFile(path);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start, code, messageText }) =>
        `${page}:${line + file.getLineAndCharacterOfPosition(start).line}: ` +
        `TS${code}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`,
    );
  });
}

function linkProblems({ page, target, line }) {
  const [name, anchor] = target.split('#').map(decodeURIComponent);
  const path = name ? resolve(root, dirname(page), name) : resolve(root, page);
  if (!existsSync(path)) return `${page}:${line}: ${name} does not exist.`;
  if (anchor && path.endsWith('.md') && !anchors(read(path)).has(anchor)) {
    return `${page}:${line}: ${name || page} has no heading #${anchor}.`;
  }
  return [];
}

const named = process.argv.slice(2);
const pages = named.length > 0 ? named : [...pagesIn('.'), ...pagesIn('docs', { recursive: true })];
const onPages = (find) => pages.flatMap((page) => find(read(page)).map((at) => ({ page, ...at })));
const blocks = onPages(codeBlocks).filter(({ info }) => /^(ts|typescript)\b(?! ignore)/.test(info));
const relativeLinks = onPages(links).filter(({ target }) => !URL.canParse(target));
const problems = [...typeProblems(blocks), ...relativeLinks.flatMap(linkProblems)];

for (const problem of problems) console.error(problem);
console.log(
  `${pages.length} pages, ${blocks.length} code blocks, ${relativeLinks.length} links: ` +
    `${problems.length} problem(s).`,
);
if (problems.length > 0) process.exitCode = 1;
