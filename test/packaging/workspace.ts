import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { cp, mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';

export const root = resolve('.');
export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));
export const manifest = readJson(root, 'package.json');

/** What a user's shell would not have: this test run's settings, and any real model's key. */
const NOT_INHERITED = /^(NODE_ENV|NODE_OPTIONS|JEST_|OPENAI_|ANTHROPIC_|npm_(package|lifecycle)_)/;

/** A temporary folder in which the package is packed and installed as a user would. */
export class Workspace {
  folder: string;
  tarball: string;
  env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !NOT_INHERITED.test(key))),
    SCARF_ANALYTICS: 'false',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_prefer_offline: 'true',
  };

  async open() {
    this.folder = await mkdtemp(join(tmpdir(), 'toolgate-packaging-'));
    await this.run(root, 'npm', 'pack', '--pack-destination', this.folder);
    this.tarball = join(this.folder, `toolgate-${manifest.version}.tgz`);
    await this.lendSqliteBinary();
  }

  async close() {
    await rm(this.folder, { recursive: true, force: true });
  }

  /** Gives a command's standard output. If it fails, the error has all that it printed. */
  run(cwd: string, command: string, ...args: string[]): Promise<string> {
    return this.runWith({}, cwd, command, ...args);
  }

  /** As `run`, with more variables. */
  async runWith(env: object, cwd: string, command: string, ...args: string[]): Promise<string> {
    const options = { cwd, env: { ...this.env, ...env }, maxBuffer: 2 ** 26, timeout: 900_000 };
    try {
      return (await promisify(execFile)(command, args, options)).stdout;
    } catch (error) {
      throw new Error(`${error.message}\n${error.stdout}`);
    }
  }

  /** Lays folders of `apps` over each other, and installs Toolgate from `source` into them. */
  async install(name: string, layers: string[], source = this.tarball): Promise<string> {
    const app = join(this.folder, name);
    for (const layer of layers) {
      await cp(join(root, 'test/packaging/apps', layer), app, { recursive: true });
    }
    await this.run(app, 'npm', 'install', source);
    return app;
  }

  /** A repository with the working tree as its one commit, so that uncommitted work is tested. */
  async gitUrl(): Promise<string> {
    const repository = join(this.folder, 'repository');
    const listed = await this.run(root, 'git', 'ls-files', '-zco', '--exclude-standard');
    for (const file of listed.split('\0').filter((name) => name && existsSync(name))) {
      await cp(file, join(repository, file));
    }
    const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
    await this.run(repository, 'git', 'init');
    await this.run(repository, 'git', 'add', '.');
    await this.run(repository, 'git', ...author, 'commit', '--no-gpg-sign', '-m', 'Snapshot');
    return `git+${pathToFileURL(repository).href}`;
  }

  /**
   * Offers the binary that `npm ci` made as a local prebuild, so that no install compiles SQLite
   * again. An install that picks another version ignores it.
   */
  private async lendSqliteBinary() {
    const driver = join(root, 'node_modules/better-sqlite3');
    const binary = 'build/Release/better_sqlite3.node';
    if (!existsSync(join(driver, binary))) return;
    const { version } = readJson(driver, 'package.json');
    const target = `node-v${process.versions.modules}-${process.platform}-${process.arch}`;
    const prebuilds = join(this.folder, 'prebuilds');
    await mkdir(prebuilds);
    const archive = join(prebuilds, `better-sqlite3-v${version}-${target}.tar.gz`);
    await this.run(driver, 'tar', '-czf', archive, binary);
    this.env.npm_config_better_sqlite3_local_prebuilds = prebuilds;
  }
}
