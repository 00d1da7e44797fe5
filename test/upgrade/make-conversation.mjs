// Has a built checkout of Toolgate 0.1 store a conversation whose last run waits for approval, and
// dumps it into test/upgrade/0.1. It needs sqlite3.
//
//   node test/upgrade/make-conversation.mjs <checkout>
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openShop } from './shop.mjs';

const [checkout] = process.argv.slice(2);
if (!checkout) throw new Error('Give the folder of a built checkout of Toolgate 0.1.');

// Dated in the past, wherever and whenever the tests run.
Date.now = () => Date.parse('2025-01-01T00:00:00Z') + Math.round(performance.now());

const load = (path) => import(pathToFileURL(resolve(checkout, 'dist/esm', path, 'index.js')).href);
const library = { standalone: await load('standalone/src'), testing: await load('testing/src') };
const folder = mkdtempSync(join(tmpdir(), 'toolgate-fixtures-'));
const path = join(folder, 'toolgate.db');
const store = (await load('store/src/sqlite')).sqliteStore({ path });
const { toolgate, model, say } = await openShop(library, store);

const chat = { conversationId: 'chat' };
const refund = { name: 'refund', input: { orderId: 'o1', cents: 4000 } };
model.says('Hello').calls('credit', { to: 'a', cents: 10 }).says('Credited');
model.replies({ text: 'Text that no gate saw', calls: [refund] });
await say('Hi', chat);
await say('Credit me', chat);
await say('Refund me', chat).catch((error) => {
  if (!error.approvalId) throw error;
});
await toolgate.close();

const dump = execFileSync('sqlite3', [path, '.dump']);
writeFileSync(new URL('0.1/sqlite-conversation.sql', import.meta.url), dump);
rmSync(folder, { recursive: true });
