import {
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  existsSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from '@jest/globals';
import { runAs } from 'toolgate/standalone';
import { ann, bob, failure } from '../support/desk.js';
import { READ, remoteDesk, WRITE } from './remote-desk.js';

const FILESYSTEM = createRequire(import.meta.url).resolve(
  '@modelcontextprotocol/server-filesystem/dist/index.js',
);
const CHILD = fileURLToPath(new URL('stdio-server.mjs', import.meta.url));
const command = process.execPath;
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'toolgate-mcp-')));
afterAll(() => rmSync(folder, { recursive: true }));

test('the official filesystem server: all tools load, and a write waits for approval', async () => {
  const names = ['write_file', 'read_text_file'];
  const server = { command, args: [FILESYSTEM, folder] };
  const tools = { [names[0]]: { security: { permission: 'payment.refund' } }, [names[1]]: READ };
  const [all, { call, offered, approvals, runs, toolgate }] = await Promise.all([
    remoteDesk({ ...server, defaults: READ }),
    remoteDesk({ ...server, tools }),
  ]);
  expect((await all.call('list_allowed_directories')).content).toContain(folder);
  expect(all.offered().length).toBeGreaterThan(10);
  expect(all.logs.join()).not.toContain('left out');

  const picture = join(folder, 'picture.png');
  writeFileSync(picture, 'pixels');
  expect(JSON.parse((await all.call('read_media_file', { path: picture })).content)).toEqual({
    content: [{ type: 'image', data: '[left out]', mimeType: 'image/png' }],
  });

  const path = join(folder, 'note.txt');
  expect(await call('read_text_file', { path })).toMatchObject({ isError: true });
  expect(offered()).toEqual(names.map((name) => `remote_${name}`));
  const { approvalId, workflowRunId } = await failure(call('write_file', { path, content: 'Hé' }));
  expect(existsSync(path)).toBe(false);
  await approvals.approve(approvalId, { approver: bob });
  await runs.resume(workflowRunId);
  expect(readFileSync(path, 'utf8')).toBe('Hé');
  expect((await call('read_text_file', { path })).content).toBe('{"content":"Hé"}');

  const selection = await runAs(ann, () => toolgate.functions.select({ mcpServices: ['remote'] }));
  expect(selection.names).toEqual(offered());
});

test('a child gets only its own environment, is restarted after a crash, and ends with us', async () => {
  const { call, toolgate } = await remoteDesk({
    command,
    args: [CHILD],
    env: { GIVEN: 'yes' },
    tools: { about: READ, crash: WRITE },
  });
  const about = async () => JSON.parse((await call('about')).content);
  const first = await about();
  const inherited = ['HOME', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'USER'];
  const others = Object.keys(first.env).filter(
    (name) => /^[A-Z]/.test(name) && !inherited.includes(name),
  );
  expect(others).toEqual(['GIVEN']);

  expect((await failure(call('crash'))).name).toBe('ToolOutcomeUnknownException');
  const second = await about();
  expect(second.pid).not.toBe(first.pid);
  await toolgate.close();
  expect(() => process.kill(second.pid, 0)).toThrow('ESRCH');
});

test('a server that speaks only the 2026 protocol works', async () => {
  const { call } = await remoteDesk({ command, args: [CHILD, 'modern'], tools: { about: READ } });
  expect(await call('about')).toMatchObject({ isError: false });
});

test('a command that does not exist is an error that names the server', () =>
  expect(remoteDesk({ command: join(folder, 'missing') })).rejects.toThrow(
    '"remote" could not be reached (ENOENT)',
  ));
