import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { WireServer } from '../support/wire-server.js';
import { readJson, Workspace } from './workspace.js';

jest.setTimeout(1_200_000);

const workspace = new Workspace();
let wire: WireServer;
let app: string;

beforeAll(async () => {
  wire = await WireServer.start();
  Object.assign(workspace.env, { OPENAI_BASE_URL: `${wire.url}/v1`, OPENAI_API_KEY: 'test' });
  await workspace.open();
  app = await workspace.install('bundled', ['bundled']);
});
afterAll(() => Promise.all([workspace.close(), wire.close()]));

test.each(['module', 'commonjs'])(
  'an app of type %s that is bundled with its dependencies obeys its decorators',
  async (type) => {
    const manifest = { ...readJson(app, 'package.json'), type };
    await writeFile(join(app, 'package.json'), JSON.stringify(manifest));
    await rm(join(app, 'dist'), { recursive: true, force: true });
    await workspace.run(app, 'npm', 'run', 'build');
    // The bundle has two builds of class-transformer, each with a storage of its own.
    const bundle = await readFile(join(app, 'dist/main.js'), 'utf8');
    expect(bundle.match(/defaultMetadataStorage = new /g)?.length).toBe(2);

    const order = { code: 'a1', lines: [{ cents: 5 }] };
    const calls = [
      { name: 'customer', arguments: { id: 7 } },
      { name: 'price', arguments: order },
      { name: 'reprice', arguments: order },
      { name: 'price', arguments: { ...order, tenantId: 't2' } },
      { name: 'reprice', arguments: { tenantId: 't2' } },
    ];
    wire.reset();
    wire.reply({ calls }, { text: 'Done' });
    expect(await workspace.run(app, 'node', 'dist/main.js')).toBe('Done\n');

    const { messages } = wire.requests.at(-1);
    const customer = '{"key":7,"card":"1111"}';
    expect(messages[0].text).toBe(customer);
    expect(messages.flatMap(({ results = [] }) => results.map(({ content }) => content))).toEqual([
      customer,
      '{"code":"A1","isLine":true}',
      '{"code":"A1","isLine":true}',
      expect.stringContaining('tenantId: is not a known field'),
      expect.stringContaining('tenantId: is not a known field'),
    ]);
  },
);
