import { readFileSync } from 'node:fs';
import { codeBlocks } from '../../scripts/lib/markdown.mjs';
import { freePort, ServerProcess } from '../support/server-process.js';
import type { Workspace } from './workspace.js';

/** The README's program, and the commands that follow it. */
export function quickStart() {
  const [, section] = readFileSync('README.md', 'utf8').split('<!-- quick-start -->');
  const [program, commands] = codeBlocks(section);
  return { source: program.code, commands: commands.code };
}

/** Starts the built quick start in `app`, and gives what the README's commands print. */
export async function runQuickStart(workspace: Workspace, app: string): Promise<string> {
  const port = await freePort();
  const server = new ServerProcess('node', ['dist/quick-start.js'], /successfully started/, {
    cwd: app,
    env: { ...workspace.env, PORT: String(port) },
  });
  await server.start();
  try {
    // Nest logs that it has started just before it listens.
    const wait = `curl -so /dev/null --retry 10 --retry-delay 1 --retry-connrefused 127.0.0.1:${port}`;
    const commands = quickStart().commands.replaceAll(':3000', `:${port}`);
    return await workspace.run(app, 'bash', '-ec', `${wait}\n${commands}`);
  } finally {
    await server.end('SIGTERM');
  }
}
