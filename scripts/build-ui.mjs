// Bundles each `ui` folder into `src/generated/page.ts` beside it, so that serving a page reads no file.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { root } from './lib/project.mjs';

const preactLicence = readFileSync(join(root, 'node_modules/preact/LICENSE'), 'utf8');
const hashOf = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

async function buildPage(folder, banner = '') {
  const { outputFiles } = await build({
    entryPoints: [join(folder, 'ui/main.tsx')],
    outdir: 'unused',
    write: false,
    bundle: true,
    minify: true,
    target: ['chrome112', 'firefox117', 'safari17'],
    banner: { js: banner },
  });
  const [script, style] = ['.js', '.css'].map(
    (extension) => outputFiles.find(({ path }) => path.endsWith(extension)).text,
  );
  const html = readFileSync(join(folder, 'ui/index.html'), 'utf8')
    .replace('<!-- style -->', () => `<style>${style}</style>`)
    .replace('<!-- script -->', () => `<script>${script}</script>`);
  const contentSecurityPolicy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');

  const path = join(folder, 'src/generated/page.ts');
  const source =
    '// Generated from ../../ui by scripts/build-ui.mjs.\n' +
    `export const html: string = ${JSON.stringify(html)};\n` +
    `export const contentSecurityPolicy: string = ${JSON.stringify(contentSecurityPolicy)};\n`;
  // An unchanged file is left alone, since a compiler or a test may be reading it.
  if (existsSync(path) && readFileSync(path, 'utf8') === source) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, source);
}

await Promise.all([
  buildPage(join(root, 'libs/console'), `/*! Includes Preact.\n${preactLicence}*/`),
  buildPage(join(root, 'apps/support-desk')),
]);
