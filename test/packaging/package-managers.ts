import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Workspace } from './workspace.js';

interface PackageManager {
  readonly package: string;
  readonly program: string;
  /** The files with which a user lets better-sqlite3's install script run. */
  readonly files: Record<string, object>;
  /** What runs a script, if plain Node would not find the packages. */
  readonly runner?: string;
}

export const PACKAGE_MANAGERS: Record<string, PackageManager> = {
  npm: {
    package: 'npm@11',
    program: 'bin/npm-cli.js',
    files: { 'package.json': { allowScripts: { 'better-sqlite3': true } } },
  },
  pnpm: {
    package: 'pnpm@12',
    program: 'bin/pnpm.mjs',
    files: {
      'pnpm-workspace.yaml': { allowBuilds: { 'better-sqlite3': true }, updateNotifier: false },
    },
  },
  'Yarn 1': { package: 'yarn@1', program: 'bin/yarn.js', files: {} },
  'Yarn 4': {
    package: '@yarnpkg/cli-dist@4',
    program: 'bin/yarn.js',
    files: {
      'package.json': { dependenciesMeta: { 'better-sqlite3': { built: true } } },
    },
    runner: 'node',
  },
};

const folderName = (name: string) => name.toLowerCase().replace(' ', '');

/** Installs each package manager from the registry that npm uses, and has it use that one too. */
export async function installPackageManagers(workspace: Workspace) {
  const folder = join(workspace.folder, 'managers');
  await mkdir(folder);
  await writeFile(join(folder, 'package.json'), '{}');
  const aliases = Object.entries(PACKAGE_MANAGERS).map(
    ([name, manager]) => `${folderName(name)}@npm:${manager.package}`,
  );
  await workspace.run(folder, 'npm', 'install', '--ignore-scripts', '--no-bin-links', ...aliases);
  const registry = (await workspace.run(folder, 'npm', 'config', 'get', 'registry')).trim();
  return {
    programOf: (name: string) =>
      join(folder, 'node_modules', folderName(name), PACKAGE_MANAGERS[name].program),
    // Yarn 4 refuses any YARN_ variable that it does not know.
    envOf: (name: string) =>
      name === 'Yarn 1'
        ? { YARN_REGISTRY: registry, YARN_DISABLE_SELF_UPDATE_CHECK: 'true' }
        : { YARN_NPM_REGISTRY_SERVER: registry, YARN_ENABLE_TELEMETRY: '0' },
  };
}
