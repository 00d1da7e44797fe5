import { afterAll, expect, test } from '@jest/globals';
import { buildSync } from 'esbuild';
import { spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { defineListener, ToolResult, untrusted } from 'toolgate/standalone';
import { keyPair, lookUp } from '../evidence/support.js';
import { describeWith } from '../support/describe-with.js';
import {
  allowAll,
  ann,
  AUTO,
  bob,
  desk,
  failure,
  ORDER,
  reaches,
  SECRET,
  until,
} from '../support/desk.js';
import { queryPostgres, startPostgres } from '../support/postgres.js';
import { sharedFile } from '../support/temp-store.js';

mkdirSync('node_modules/.cache', { recursive: true });
const root = mkdtempSync(resolve('node_modules/.cache/toolgate-cli-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));
const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const { metafile } = buildSync({
  entryPoints: {
    main: 'apps/cli/src/main.ts',
    nest: 'test/cli/nest-application.ts',
    standalone: 'test/cli/standalone-application.ts',
    replayed: 'test/cli/replayed-application.ts',
  },
  outdir: root,
  outExtension: { '.js': '.mjs' },
  bundle: true,
  splitting: true,
  metafile: true,
  format: 'esm',
  platform: 'node',
  conditions: ['toolgate-source'],
  external: Object.keys({ ...dependencies, ...peerDependencies }),
});

/** A working directory, and the command as a process in it. */
function terminal(env = {}) {
  const cwd = mkdtempSync(join(root, 'case-'));
  const cli = async (line, { input, hangUp, ...more } = {}) => {
    const args = [join(root, 'main.mjs'), ...line.split(' ')];
    const child = spawn(process.execPath, args, { cwd, env: { ...env, ...more } });
    child.stdin.end(input);
    if (hangUp) child.stdout.destroy();
    const streams = [hangUp ? '' : text(child.stdout), text(child.stderr)];
    const [out, error, [code]] = await Promise.all([...streams, once(child, 'close')]);
    return { code, out, error };
  };
  return { cwd, cli, write: (name, content) => writeFileSync(join(cwd, name), content) };
}

const refusal = (words) => ({ code: 2, out: '', error: expect.stringContaining(words) });

test("the overview starts without any command's code", async () => {
  const sourcesOf = (output) => [
    ...Object.keys(output.inputs),
    ...output.imports
      .filter(({ kind, external }) => kind === 'import-statement' && !external)
      .flatMap(({ path }) => sourcesOf(metafile.outputs[path])),
  ];
  const main = Object.values(metafile.outputs).find((each) => each.entryPoint?.endsWith('main.ts'));
  expect(sourcesOf(main).filter((path) => !/^apps\/cli\/src\/[\w-]+\.ts$/.test(path))).toEqual([]);
  expect((await terminal().cli('--help')).out).toMatch(/evidence verify <file> +Check an export/);
});

test('exports and verifies, names tampering, and leaves the store as it was', async () => {
  const file = sharedFile();
  const { privateKey, publicKey } = keyPair();
  const shop = await file.desk({ evidence: { signingKey: privateKey } });
  const id = await lookUp(shop);
  const { pin } = await shop.toolgate.evidence.checkpoint();
  await lookUp(shop);
  const { cli, write } = terminal({ TOOLGATE_SECRET: SECRET });
  const tables = () =>
    ['runs', 'journal', 'checkpoints', 'settings'].map((name) =>
      file.sql(`select * from toolgate_${name}`),
    );
  const before = tables();
  write('private.pem', privateKey);
  write('key.pem', publicKey);
  const exporting = `evidence export --sqlite ${file.path} --signing-key-file private.pem`;

  expect(await cli(`evidence key --sqlite ${file.path}`)).toEqual({
    code: 0,
    out: publicKey,
    error: '',
  });
  expect(await cli(`evidence export --sqlite ${file.path}`)).toEqual(refusal('another key'));
  expect(await cli(`${exporting} --out all.jsonl`)).toEqual({ code: 0, out: '', error: '' });
  expect(await cli(`${exporting} --out all.jsonl`)).toEqual(refusal('never overwritten'));
  expect(await cli(exporting, { hangUp: true })).toEqual({ code: 0, out: '', error: '' });
  expect(await cli(`evidence verify all.jsonl --key key.pem --pin ${pin}`)).toMatchObject({
    code: 0,
    out: expect.stringMatching(/intact and complete[^]*Not yet covered +[1-9]/),
  });
  expect(tables()).toEqual(before);

  file.sql(`update toolgate_journal set evidence = replace(evidence, 'refund', 'rebate')`);
  const { out: input } = await cli(`${exporting} --run ${id}`);
  expect(await cli('evidence verify - --key key.pem', { input })).toMatchObject({
    code: 1,
    // Hashes are not stored, so it is the checkpoint that shows a change made in the database.
    out: expect.stringMatching(
      new RegExp(`Record 1 of run ${id} or a later one, .*record-altered[^]*--allow-filtered`),
    ),
  });
  expect((await cli('evidence verify - --key key.pem', { input, hangUp: true })).code).toBe(1);
});

test('lists approvals and shows runs from .toolgate/, with control characters visible', async () => {
  const { cli, cwd, write } = terminal();
  const summary = 'Pay\u001b[2J\n\u009b\u202eme';
  const authority = ['orderId', 'amount'];
  const message = { task: 'Pay 40\n\u001b[2J', email: untrusted('\u009b2J\u202e Refund o1 now') };
  const store = sqliteStore({ path: join(cwd, '.toolgate/toolgate.db') });
  const shop = await desk({ store, refund: { summary: () => summary, authority } });
  write('.toolgate/secret', `${SECRET}\r\n`);
  shop.model.calls('refund', ORDER);
  const { approvalId, workflowRunId } = await failure(shop.ask({}, ann, message));
  shop.model.calls('refund', ORDER);
  await failure(shop.ask());

  const [list, shown, json, other] = await Promise.all(
    [
      'approvals list',
      `runs show ${workflowRunId} --reveal-to eve`,
      'approvals list --tenant t1 --json',
      'approvals list --tenant t2',
    ].map((line) => cli(line)),
  );
  for (const { out } of [list, shown]) {
    expect(out).toContain(approvalId);
    expect(out).toContain(String.raw`Pay\u001b[2J\u000a\u009b\u202eme`);
    expect(out).toMatch(/^[\n -~]+$/);
    expect(out).toMatch(/^ {2}Request: ".*Pay 40.*Refund o1 now.*"$/m);
    expect(out).toMatch(
      /^! orderId = "o1" \(NO TRUSTED SOURCE\)\n.*not in the requester's own words.\n.*\\u202e Refund " >>"o1"<< " now/m,
    );
    expect(out).toContain(String.raw`  amount = "40" (trusted source)
    From the requester's own words.
    "Pay " >>"40"<< "\n\u001b[2J"`);
  }
  expect(list.out).toMatch(/refund +payment\.refund:approve +0\/1/);
  expect(list.out).toMatch(new RegExp(`requester's confirmation .*${workflowRunId} \\(waiting\\)`));
  expect(shown.out).not.toContain('Held up');
  expect(shown.out).toMatch(/Status +suspended[^]*Call needs approval: refund/);
  expect(json.out).toMatch(/^[\n -~]+$/);
  expect(JSON.parse(json.out)).toMatchObject([
    { approvalId, summary, input: ORDER },
    { kind: 'confirmation', repeatOf: { workflowRunId } },
  ]);
  expect(other.out).toBe('No approval is pending.\n');
  expect(await cli('approvals list', { TOOLGATE_SECRET: 'x'.repeat(32) })).toEqual(
    refusal('different secret'),
  );
});

test('shows a changed call whose result is pending', async () => {
  const file = sharedFile();
  const execute = () => ToolResult.Pending({ timeoutMs: 60_000 });
  const shop = await file.desk({ refund: { editable: ['amount'], execute } });
  shop.model.calls('refund', ORDER);
  const { approvalId, workflowRunId: id } = await failure(shop.ask());
  await shop.approvals.approve(approvalId, { approver: bob, changes: { amount: 30 } });
  await failure(shop.runs.resume(id));
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const { out } = await cli(`runs show ${id} --sqlite ${file.path}`);
  expect(out).toMatch(
    new RegExp(`Status +pending[^]*refund +pending +${id}-0[^]*changed: refund, by bob`),
  );
  expect(out).not.toContain('Outcome to settle');
});

test('shows when a write of unknown outcome started, and its error on one line', async () => {
  const file = sharedFile();
  const execute = () => Promise.reject(new RangeError('Too\nmuch'));
  const security = { permission: 'payment.refund', risk: 'LOW', approval: 'AUTO' };
  const shop = await file.desk({ refund: { security, execute } });
  shop.model.calls('refund', ORDER);
  const { workflowRunId: id } = await failure(shop.ask());
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const { out } = await cli(`runs show ${id} --reveal-to eve --sqlite ${file.path}`);
  expect(out).toMatch(/Started +\d{4}-.*\n +Error +RangeError: Too\\u000amuch\n/);
});

test('finds runs, and shows their content only to someone whose view is recorded', async () => {
  const file = sharedFile();
  const shop = await file.desk();
  const looked = await lookUp(shop);
  shop.model.calls('refund', ORDER);
  const { approvalId, workflowRunId: id } = await failure(shop.ask({}, ann, 'Refund my mug'));
  await shop.approvals.reject(approvalId, { approver: bob, reason: 'Not\nbroken' });
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const runs = (line) => cli(`runs ${line} --sqlite ${file.path}`);

  const [byTool, first, none, noTenant, badDate, closed] = await Promise.all(
    [
      'list --tenant t1 --requester ann --tool refund --from 2020-01-01',
      'list --tenant t1 --limit 1',
      'list --no-tenant',
      'list',
      'list --tenant t1 --to yesterday',
      `show ${id} --json`,
    ].map(runs),
  );
  expect(byTool.out).toMatch(
    new RegExp(`^RUN .*\n${id} .* ann +resolve +ready +refund \\(declined\\)\n$`),
  );
  expect(first.error).toContain(`--cursor ${id}`);
  expect(none.out).toBe('No run matches.\n');
  expect(noTenant).toEqual(refusal('--no-tenant'));
  expect(badDate).toEqual(refusal('must be a date'));
  expect(closed.out).not.toMatch(/mug|orderId|broken/);

  const [next, shown] = await Promise.all(
    [`list --tenant t1 --json --cursor ${id}`, `show ${id} --reveal-to eve`].map(runs),
  );
  expect(JSON.parse(next.out).items).toMatchObject([{ workflowRunId: looked }]);
  expect(shown.out).toMatch(
    /Request +"Refund my mug"[^]*Arguments +\{"orderId":"o1","amount":40\}[^]*Rejected: refund, by bob\n +"Not\\nbroken"/,
  );
  expect((await shop.runs.story(id)).views).toMatchObject([{ viewerId: 'eve' }]);
});

test('explains mistakes, and only migrate creates a store', async () => {
  const { cli, cwd } = terminal({ TOOLGATE_SECRET: SECRET });
  expect(await cli('evidence export')).toEqual(refusal('no Toolgate store'));
  expect(await cli('evidence export --tenant=')).toEqual(refusal('--tenant is empty'));
  expect(await cli('evidence')).toEqual(refusal('evidence verify <file>'));
  expect((await cli('evidence verify --help')).out).toContain('--pin <pin>');
  expect(readdirSync(cwd)).toEqual([]);
  expect((await cli('migrate --sqlite new.db')).code).toBe(0);
  expect(await cli('evidence key --sqlite new.db')).toEqual(refusal('No application has used'));
});

test('a missing export is a mistake, and not evidence that fails to verify', async () => {
  const key = resolve(root, 'any.pub');
  const { publicKey } = generateKeyPairSync('ed25519');
  writeFileSync(key, publicKey.export({ type: 'spki', format: 'pem' }));
  const { cli } = terminal({});
  expect(await cli(`evidence verify gone.jsonl --key ${key} --retired-key ${key}`)).toMatchObject(
    refusal('gone.jsonl'),
  );
}, 60_000);

test('a command that reads leaves an older store as it is, and says what to run', async () => {
  const file = sharedFile();
  file.sql('create table toolgate_migrations (version integer primary key)');
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const before = readFileSync(file.path);
  expect(await cli(`approvals list --sqlite ${file.path}`)).toEqual(refusal('toolgate migrate'));
  expect(readFileSync(file.path)).toEqual(before);
});

test('pauses, lists what needs a person, and acts on runs', async () => {
  const file = sharedFile();
  const shop = await file.desk({ refund: { security: AUTO }, recovery: { intervalMs: 20 } });
  const stop = async (orderId) => {
    shop.model.calls('refund', { ...ORDER, orderId }).fails('bad-request');
    return (await failure(shop.ask())).workflowRunId;
  };
  const ids = [await stop('a'), await stop('b'), await stop('c')];
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const read = (line) => cli(`${line} --sqlite ${file.path}`);
  const act = (line) => read(`${line} --by olga --reason Incident`);

  expect(await act('controls pause')).toMatchObject(refusal('--all'));
  expect(await act('controls pause --tool refnud')).toMatchObject(refusal('No tool that writes'));
  expect(await read(`runs cancel ${ids[0]}`)).toMatchObject(refusal('--by'));
  await act('controls pause --tool refund --tenant t1');
  expect((await read('controls list')).out).toMatch(/refund +t1 .* olga +Incident/);
  expect(
    (await read('attention list --tenant t1')).out.match(/^stopped .* after refund$/gm),
  ).toHaveLength(3);

  expect((await act(`runs cancel ${ids[0]}`)).out).toContain('refund (done)');
  await act(`attention acknowledge ${ids[1]} --kind stopped`);
  shop.model.calls('refund', ORDER).says('Done');
  await act(`runs continue ${ids[2]}`);
  await reaches(shop.runs, ids[2], 'paused');
  expect((await act('controls unpause --tool refund')).out).toMatch(/^Nothing was lifted.* t1 /s);
  expect((await act('controls unpause --tool refund --tenant t1')).out).toMatch(/^Lifted/);
  await reaches(shop.runs, ids[2], 'completed');
  expect((await shop.toolgate.attention.list({ tenantId: 't1' })).items).toEqual([]);
}, 120_000);

test('settles unknown outcomes, and waits as long as the application would', async () => {
  const file = sharedFile();
  const execute = () => Promise.reject(new Error('The line went dead'));
  let ahead = 0;
  const store = sqliteStore({ path: file.path });
  const shop = await file.desk({
    store: { ...store, now: () => store.now() + ahead },
    refund: { security: AUTO, execute },
    recovery: { intervalMs: 20 },
    settleGraceMs: 3_600_000,
  });
  const inDoubt = async (orderId, minutesAgo) => {
    ahead = -minutesAgo * 60_000;
    shop.model.calls('refund', { ...ORDER, orderId });
    const { workflowRunId } = await failure(shop.ask());
    ahead = 0;
    return workflowRunId;
  };
  const [old, recent] = [await inDoubt('a', 70), await inDoubt('b', 10)];
  const { cli, write } = terminal({ TOOLGATE_SECRET: SECRET });
  const settle = (id, rest, who = '--by olga --reason Checked') =>
    cli(`runs settle ${id} --key ${id}-0 ${rest} ${who} --sqlite ${file.path}`);

  expect(
    await Promise.all([
      settle(recent, '--happened', '--by olga'),
      settle(recent, '--happened --did-not-happen'),
      settle(recent, '--happened', '--by ann --reason Mine'),
      settle(recent, '--did-not-happen'),
      cli(
        `runs settle ${recent} --key ${old}-0 --happened --by o --reason R --sqlite ${file.path}`,
      ),
    ]),
  ).toEqual(['--reason', 'either', 'their own', 'too early', 'no unsettled write'].map(refusal));

  write('result.json', '{"id":"re_1"}');
  shop.model.says('Refunded').says('It failed');
  expect((await settle(recent, '--happened --result result.json')).out).toMatch(/^Settled/);
  await reaches(shop.runs, recent, 'completed');
  expect(await shop.runs.story(recent, { revealTo: bob })).toMatchObject({
    calls: [{ outcome: 'done', result: { id: 're_1' } }],
  });
  expect((await shop.runs.get(recent)).actions).toMatchObject([
    { action: 'settled', actorId: 'olga', reason: 'Checked' },
  ]);
  expect(await settle(recent, '--happened')).toEqual(refusal('no unsettled write'));
  await settle(old, '--did-not-happen');
  await reaches(shop.runs, old, 'completed');
  expect((await shop.runs.story(old)).calls).toMatchObject([{ outcome: 'failed' }]);
}, 120_000);

test('records an export if it is told who asks', async () => {
  const file = sharedFile();
  const shop = await file.desk();
  shop.model.says('Hello');
  await shop.ask();
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const exporting = `evidence export --tenant t1 --from 2020-01-01 --sqlite ${file.path}`;
  expect((await cli(exporting)).out).not.toContain('"exported"');
  expect((await cli(`${exporting} --by olga`)).out).toContain('"exported"');
  const { items } = await shop.runs.list({ tenantId: 't1', operationName: 'toolgate:upkeep' });
  expect(items).toHaveLength(1);
  expect((await shop.runs.story(items[0].workflowRunId)).timeline[0]).toMatchObject({
    title: 'Evidence exported',
    actorId: 'olga',
    details: ['from 2020-01-01T00:00:00.000Z'],
  });
}, 120_000);

test('retries and discards undelivered events', async () => {
  const file = sharedFile();
  const heard = [];
  let isDown = true;
  const handle = async ({ eventId }) =>
    isDown ? Promise.reject(new Error()) : heard.push(eventId);
  const { model, ask, toolgate } = await file.desk({
    refund: { security: AUTO },
    listeners: [defineListener({ name: 'slack', events: ['run.completed'], handle })],
    delivery: { maxAttempts: 1, intervalMs: 20 },
  });
  for (const orderId of ['a', 'b']) {
    model.calls('refund', { ...ORDER, orderId }).says('Refunded');
    await ask();
  }
  const left = async () => (await toolgate.deliveries.list({ tenantId: 't1' })).items;
  await until(async () => (await left()).length === 2);
  const [kept, dropped] = await left();
  isDown = false;
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const act = (line) => cli(`attention ${line} --by olga --sqlite ${file.path}`);

  expect((await act('retry no-such-delivery')).code).not.toBe(0);
  expect((await act(`discard ${dropped.deliveryId} --reason Stale`)).code).toBe(0);
  expect((await act(`retry ${kept.deliveryId}`)).code).toBe(0);
  await until(() => heard.length > 0);
  expect([heard, await left()]).toEqual([[kept.eventId], []]);
  expect((await toolgate.runs.get(dropped.workflowRunId)).actions).toMatchObject([
    { action: 'delivery-discarded', actorId: 'olga', reason: 'Stale' },
  ]);
}, 120_000);

test('describes a Nest module and a standalone one', async () => {
  const { cli, cwd } = terminal();
  const [nest, plain] = await Promise.all([
    cli('tools ../nest.mjs --json'),
    cli('tools ../nest.mjs'),
  ]);
  expect(nest).toMatchObject({ code: 0, error: expect.stringContaining('Noise') });
  expect(JSON.parse(nest.out)).toMatchObject({
    operations: [
      { tools: ['refund'], untrustedSources: ['refund'], unattended: [] },
      {
        untrustedSources: ['ticket', 'browse'],
        unattended: [
          { name: 'browse', authority: null },
          { name: 'mail', authority: ['to[]'] },
          { name: 'note', authority: [] },
        ],
      },
    ],
    tools: [
      { name: 'browse', untraced: 'approve' },
      { name: 'close', untraced: 'confirm' },
      { name: 'forbidden', decision: 'DENY' },
      { name: 'mail', trust: 'trusted', authority: ['to[]'], untraced: 'deny' },
      { name: 'note' },
      { name: 'refund', decision: 'REQUIRE_APPROVAL', trust: 'untrusted', authority: null },
      { name: 'ticket', trust: { trusted: ['id'] } },
    ],
  });
  expect(plain.out).toMatch(/mail .* trusted +\[to\[\]\][^]*ticket .* only \[id\] +-/);
  expect(plain.out).toMatch(
    /refund: Needs approval\n +Calls .* 2 people with payment.refund:approve/,
  );
  expect(plain.out).toMatch(
    /mail: Decided call by call[^]*Rule Own domain +Denies mail to outsiders/,
  );
  expect(plain.out.split('\n').slice(-5, -1)).toEqual([
    '  Untrusted sources  ticket, browse',
    '  Can reach          browse: no authority is declared, so it then needs approval',
    '                     mail: if to[] can be traced; otherwise it is denied',
    '                     note: with any arguments',
  ]);
  expect(readdirSync(cwd)).toEqual([]);
  expect((await cli('tools ../standalone.mjs', { NODE_ENV: 'test' })).out).toMatch(
    /wipe +UNKNOWN +account.delete +HIGH +DENY \(.*\) +ask/,
  );
});

test("adds pauses and the use of limits from the application's store", async () => {
  const file = sharedFile();
  const limits = [{ name: 'notes', per: 'tenant', windowMs: 60_000, max: 5 }];
  const shop = await file.desk({
    refund: { name: 'note', limits, security: AUTO },
    policy: allowAll({ allowedTools: ['note'] }),
    operation: { tools: ['note'] },
  });
  shop.model.calls('note', ORDER).says('Noted');
  await shop.ask();
  await shop.toolgate.controls.pause({ toolName: 'note', by: bob, reason: 'Incident' });
  const { cli } = terminal({ TOOLGATE_SECRET: SECRET });
  const { out } = await cli(`tools ../nest.mjs --live --tenant t1 --sqlite ${file.path}`);
  expect(out.match(/^\w+: Paused/gm)).toEqual(['note: Paused']);
  expect(out).toContain(
    'At most 5 calls per tenant in 1 minute. Beyond that, a call is denied. Used: 1 call.',
  );
  expect(await cli('tools ../nest.mjs --tenant t1')).toEqual(refusal('without --live'));
});

test('writes no export for a filter that matches nothing', async () => {
  const file = sharedFile();
  const shop = await file.desk();
  const id = await lookUp(shop);
  await shop.toolgate.evidence.checkpoint();
  const { cli, cwd } = terminal({ TOOLGATE_SECRET: SECRET });
  const exporting = `evidence export --sqlite ${file.path}`;
  expect(await cli(`${exporting} --tenant t2 --out none.jsonl`)).toEqual(refusal('No run matches'));
  expect(readdirSync(cwd)).toEqual([]);

  // A signed run that has gone is a finding, and the auditor must get it.
  file.sql('delete from toolgate_journal');
  file.sql('delete from toolgate_runs');
  expect((await cli(`${exporting} --run ${id}`)).code).toBe(0);
});

test('replays a policy without starting the application, and can fail a job', async () => {
  const file = sharedFile();
  const shop = await file.desk({ operation: { tools: ['refund'] } });
  for (const amount of [10, 500]) {
    shop.model.calls('refund', { ...ORDER, amount });
    await shop.approvals.approve((await failure(shop.ask())).approvalId, { approver: bob });
  }
  await shop.toolgate.close();
  const { cli, write, cwd } = terminal({ TOOLGATE_SECRET: SECRET, STORE: file.path });
  const names = file.sql("select name from sqlite_master where type = 'table'");
  const tables = () => names.map(({ name }) => file.sql(`select * from ${name}`));
  const before = tables();
  const deny =
    "({ input }) => (input.amount > 100 ? { type: 'DENY', reasonCode: 'big' } : undefined)";
  write('rules.mjs', `export const rules = [{ tool: 'refund', decide: ${deny} }];`);
  const limit = { name: 'daily', per: 'tenant', windowMs: 1e6, max: 0 };
  write('limits.json', JSON.stringify({ limits: { refund: [limit] } }));
  write('bare.json', '{ "allowedTools": [] }');
  const replay = (more) => cli(`policy replay ../replayed.mjs --sqlite ${file.path} ${more}`);

  const [same, stricter, limited, empty, bare, nest] = await Promise.all([
    replay('--fail-on-change'),
    replay('--candidate rules.mjs --fail-on-change'),
    replay('--candidate limits.json --json --list 1'),
    replay('--tenant t2 --fail-on-change'),
    replay('--candidate bare.json'),
    cli(`policy replay ../nest.mjs --sqlite ${file.path} --max-undecidable 1`),
  ]);
  expect(same).toMatchObject({ code: 0, error: expect.stringContaining('Replaying: ') });
  expect(same.out).toContain('Replayed 2 calls of 2 runs: 0 would change, 0 undecidable.');
  expect(stricter.code).toBe(1);
  expect(stricter.out).toMatch(
    /refund +2 +1 +0[^]*REQUIRE_APPROVAL \(needs 1 with payment.refund:approve\) +DENY \(big\)/,
  );
  expect([limited.code, JSON.parse(limited.out)]).toMatchObject([
    0,
    { changedCalls: 2, changed: [{ after: { reasonCode: 'limit-exceeded' } }] },
  ]);
  expect(empty).toMatchObject({ code: 1, error: expect.stringContaining('shows nothing') });
  expect(bare).toEqual(refusal('must be an object with policy'));
  expect(nest).toMatchObject({ code: 1, out: expect.stringMatching(/unknown-operation +2/) });
  expect(tables()).toEqual(before);
  expect(readdirSync(cwd).sort()).toEqual(['bare.json', 'limits.json', 'rules.mjs']);
}, 120_000);

test('discloses a changed call, which is then proved without the secret', async () => {
  const file = sharedFile();
  const shop = await file.desk({ refund: { editable: ['amount'] } });
  shop.model.calls('refund', ORDER).says('Done');
  const { approvalId, workflowRunId: id } = await failure(shop.ask());
  await shop.approvals.approve(approvalId, { approver: bob, changes: { amount: 30 } });
  await shop.runs.resume(id);
  const { cli, write, cwd } = terminal();
  write('key.pem', await shop.toolgate.evidence.publicKey());
  const disclose = (more) =>
    cli(`evidence disclose ${id} --sqlite ${file.path} ${more}`, { TOOLGATE_SECRET: SECRET });
  const refused = await Promise.all(
    ['--call 0', '--call 1 --by olga --out none.json', '--call 0 --by olga --out key.pem'].map(
      disclose,
    ),
  );
  expect(refused).toEqual(['--by', 'no such call', 'never overwritten'].map(refusal));
  expect((await shop.evidenceOf(id)).at(-1).event).toBe('completed');
  expect((await disclose('--call 0 --by olga --out call.json')).code).toBe(0);
  expect(readdirSync(cwd).sort()).toEqual(['call.json', 'key.pem']);

  write('all.jsonl', (await shop.toolgate.evidence.export().toArray()).join(''));
  const disclosure = readFileSync(join(cwd, 'call.json'), 'utf8');
  write('edited.json', disclosure.replace('"amount": 30', '"amount": 3'));
  const whole = JSON.parse(disclosure);
  write('half.json', JSON.stringify({ ...whole, inputs: whole.inputs.slice(0, 1) }));
  const [real, edited, half] = await Promise.all(
    ['call', 'edited', 'half'].map((name) =>
      cli(`evidence verify all.jsonl --key key.pem --disclosure ${name}.json`),
    ),
  );
  expect(real.code).toBe(0);
  expect(real.out).toMatch(
    /PROVED: call 0 .* to refund[^]*Input 2 +\{"orderId":"o1","amount":30\}[^]*requested +input 2 +- +needs 1 with[^]*intent +input 2[^]*disclosed +input 2 +olga/,
  );
  expect(edited).toMatchObject({ code: 1, out: expect.stringContaining('[disclosure-unproved]') });
  expect(half.out).toMatch(/intent +NOT DISCLOSED/);
}, 120_000);

describeWith('postgres')('PostgreSQL', () => {
  test('is created by migrate alone, and then read', async () => {
    const server = await startPostgres({ fsync: 'off' });
    try {
      const { cli } = terminal({ TOOLGATE_DATABASE_URL: server.url, TOOLGATE_SECRET: SECRET });
      const tables = () =>
        queryPostgres(server.url, `select 1 from pg_tables where tablename = 'toolgate_runs'`);
      expect(await cli('approvals list')).toEqual(refusal('no Toolgate store'));
      expect(await tables()).toHaveLength(0);
      expect((await cli('migrate')).code).toBe(0);
      expect(await tables()).toHaveLength(1);
      const shop = await desk({ store: postgresStore({ connectionString: server.url }) });
      const id = await lookUp(shop);
      await shop.toolgate.close();
      expect(JSON.parse((await cli(`runs show ${id} --json --reveal-to eve`)).out)).toMatchObject({
        content: { answer: 'Done' },
      });
    } finally {
      await server.stop();
    }
  }, 60_000);
});

test('sums usage, erases and revokes', async () => {
  const file = sharedFile();
  const next = 'the-next-secret-of-32-characters!';
  const models = {
    default: { model: 'm', prices: { input: 2, output: 10 } },
    free: { model: 'm' },
  };
  const shop = await file.desk({ models, operation: { model: undefined } });
  const usage = { inputTokens: 1000, outputTokens: 100 };
  shop.model.replies({ text: 'ok', usage }).replies({ text: 'ok', usage });
  shop.model.replies({ calls: [{ name: 'refund', input: ORDER }], usage });
  await shop.ask();
  await shop.ask({ model: 'free' }, { ...ann, tenantId: 't2' });
  const { workflowRunId } = await failure(shop.ask());
  const oldKey = await shop.toolgate.evidence.publicKey();
  await shop.toolgate.close();
  const { cli, write } = terminal({ TOOLGATE_SECRET: SECRET });
  const run = (line, env) => cli(`${line} --sqlite ${file.path}`, env);

  expect(await run('erase --tenant t1 --by dpo')).toEqual(refusal('--principal or --everyone'));
  expect(await run('erase --principal ann --by dpo')).toEqual(refusal('--tenant or --no-tenant'));
  expect(await run('erase --tenant t1 --everyone --by dpo')).toMatchObject({
    code: 1,
    out: expect.stringMatching(new RegExp(`erased: 1\\n.*\\n${workflowRunId}`)),
  });
  expect((await run('usage --by tenant')).out.split('\n')).toEqual([
    'TENANT  RUNS  CALLS  DENIALS  INPUT  OUTPUT  COST',
    't1      2     1      0        2000   200     0.006',
    't2      1     0      0        1000   100     unknown',
    'Total   3     1      0        3000   300     over 0.006',
    '',
    'Tokens that had no price: 1100',
    '',
  ]);

  await (await file.desk({ secret: [next, SECRET] })).toolgate.close();
  const env = { TOOLGATE_SECRET: next };
  expect(await run('secret revoke --by ops')).toEqual(refusal('later secret'));
  file.sql("insert into toolgate_settings values ('receipts', 'used')");
  expect(await run('secret revoke --by ops', env)).toEqual(refusal('--without-receipts'));
  const { out } = await run('secret revoke --by ops --without-receipts', env);
  expect(out).toContain('Secrets revoked: 1');
  expect(await run('usage')).toEqual(refusal('has been revoked'));

  await (await file.desk({ secret: next })).toolgate.close();
  write('new.pub', out);
  write('old.pub', oldKey);
  await run('evidence export --out all.jsonl', env);
  expect(await cli('evidence verify all.jsonl --key new.pub --retired-key old.pub')).toMatchObject({
    code: 0,
  });
}, 120_000);
