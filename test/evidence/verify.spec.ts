import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Readable } from 'node:stream';
import { UsageException, verifyEvidence } from 'toolgate/standalone';
import { ann, desk } from '../support/desk.js';
import { codesOf, exported, keyPair, lookUp, rechain, verified, zed } from './support.js';

/** A header, two checkpoints, three runs of which the last is not covered, and an end. */
async function scene() {
  const shop = await desk();
  const ids = [];
  for (const principal of [{ ...ann, id: 'zoë 🙂' }, zed]) {
    ids.push(await lookUp(shop, principal));
    await shop.toolgate.evidence.checkpoint();
  }
  ids.push(await lookUp(shop));
  const publicKey = await shop.toolgate.evidence.publicKey();
  const check = (source, options) => verifyEvidence(source, { publicKey, ...options });
  return { shop, ids, check, lines: await exported(shop) };
}

test('an export verifies however it was saved or is read', async () => {
  const { lines, check } = await scene();
  const clean = await check(lines);
  expect(clean).toMatchObject({ ok: true, runs: 3, checkpoints: 2, filter: undefined });
  expect(clean.uncoveredRecords).toBe(clean.records / 3);

  const messy = `\uFEFF${lines.join('\n').replaceAll('\n', '\r\n')}`;
  const bytes = Buffer.from(messy);
  const bytewise = () =>
    Readable.from(
      Array.from(bytes, (byte) => Buffer.of(byte)),
      { objectMode: false },
    );
  const sources = [
    messy,
    lines.join('').trimEnd(),
    lines.map((line) => line.trimEnd()),
    [bytes],
    bytewise(),
    bytewise().setEncoding('utf8'),
  ];
  for (const source of sources) expect(await check(source)).toEqual(clean);
});

test('no line can be removed, repeated, swapped or cut off after', async () => {
  const { lines, check } = await scene();
  for (const [index, line] of lines.entries()) {
    const changes = [
      lines.toSpliced(index, 1),
      lines.toSpliced(index, 0, line),
      lines.slice(0, index),
      lines.with(index, lines.at(index - 1)).with(index - 1, line),
    ];
    for (const changed of changes) expect((await check(changed)).ok).toBe(false);
  }
});

test('no character can be changed', async () => {
  const { lines, check } = await scene();
  const text = lines.join('');
  const places = fc.integer({ min: 0, max: text.length - 2 });
  const changes = fc.asyncProperty(
    places,
    fc.constantFrom(...'aZ09"{}[]:,-'.split('')),
    async (at, to) => {
      fc.pre(text[at] !== to);
      expect((await check(text.slice(0, at) + to + text.slice(at + 1))).ok).toBe(false);
    },
  );
  await fc.assert(changes, { seed: 6, numRuns: 400 });
});

test('the first bad record is named with its line', async () => {
  const { lines, ids, check } = await scene();
  const at = lines.findIndex((line) => line.includes(`"${ids[1]}","sequence":4,`));
  const report = await check(lines.with(at, lines[at].replace('resolve', 'other')));
  expect(report.problems[0]).toEqual({
    code: 'record-altered',
    message: `Record 4 of run ${ids[1]} was edited, removed or moved.`,
    workflowRunId: ids[1],
    sequence: 4,
    line: at + 1,
  });
});

test.each([
  ['a covered run by its checkpoint', 1, ['record-altered', 'export-altered']],
  ['an uncovered run by the last line', 2, ['export-altered']],
])('a chain hashed afresh in the file is caught: %s', async (_, index, codes) => {
  const { shop, lines, ids, check } = await scene();
  const records = await shop.evidenceOf(ids[index]);
  const forged = rechain(records.with(1, { ...records[1], decision: 'DENY' }));
  const at = lines.findIndex((line) => line.startsWith(`{"type":"run","id":"${ids[index]}"`));
  const run = JSON.stringify({ ...JSON.parse(lines[at]), head: forged.head });
  expect(
    codesOf(await check(lines.toSpliced(at, records.length + 1, run, ...forged.lines))),
  ).toEqual(codes);
});

test('a run or a checkpoint taken from the file is named', async () => {
  const { lines, ids, check } = await scene();
  const without = lines.filter((line) => line.includes('"checkpoint"') || !line.includes(ids[0]));
  expect((await check(without)).problems[0]).toMatchObject({
    code: 'run-missing',
    workflowRunId: ids[0],
  });
  expect((await check(lines.toSpliced(1, 1))).problems[0]).toMatchObject({
    code: 'checkpoint-missing',
    checkpoint: 1,
  });
  const edited = lines.with(1, lines[1].replace(ids[0], ids[2]));
  expect((await check(edited)).problems[0]).toMatchObject({
    code: 'checkpoint-altered',
    checkpoint: 1,
  });
});

test('an empty, cut-off or filtered export does not pass as a complete one', async () => {
  const { shop, lines, check } = await scene();
  expect(codesOf(await check(''))).toEqual(['empty']);
  expect(codesOf(await verified(await desk()))).toEqual(['empty']);
  expect(codesOf(await verified(shop, { filter: { tenantId: 'nobody' } }))).toEqual(['empty']);
  expect(codesOf(await check(lines.slice(0, -1)))).toEqual(['cut-off']);

  const own = await exported(shop, { tenantId: 't1' });
  expect(codesOf(await check(own))).toEqual(['filtered']);
  expect(await check(own, { allowFiltered: true })).toMatchObject({
    ok: true,
    filter: { tenantId: 't1' },
  });
  const relabelled = own.with(0, own[0].replace('{"tenantId":"t1"}', '{}'));
  expect(codesOf(await check(relabelled))).toContain('export-altered');
});

test('another key, or a pin from another store, fails', async () => {
  const { lines, check } = await scene();
  const other = await scene();
  expect(codesOf(await check(lines, { publicKey: keyPair().publicKey }))).toContain('unknown-key');
  expect(codesOf(await check(lines, { pin: (await other.check(other.lines)).pin }))).toEqual([
    'pin-mismatch',
  ]);
});

test('lines of any shape are findings, not crashes', async () => {
  const { lines, check } = await scene();
  const fields = lines.flatMap((line, at) => Object.keys(JSON.parse(line)).map((key) => [at, key]));
  const shapes = fc.asyncProperty(
    fc.constantFrom(...fields),
    fc.jsonValue(),
    async ([at, key], value) => {
      const line = `${JSON.stringify({ ...JSON.parse(lines[at]), [key]: value })}\n`;
      fc.pre(line !== lines[at]);
      expect((await check(lines.with(at, line))).ok).toBe(false);
    },
  );
  await fc.assert(shapes, { seed: 6, numRuns: 300 });
  for (const filter of [null, 1, 'x', []]) {
    const header = JSON.stringify({ ...JSON.parse(lines[0]), filter });
    expect((await check(lines.with(0, header))).ok).toBe(false);
  }
});

test('an endless line is refused without being read to its end', async () => {
  const { check } = await scene();
  const endless = (function* () {
    for (;;) yield Buffer.alloc(2 ** 20, 'x');
  })();
  expect((await check(endless)).problems).toMatchObject([{ code: 'malformed', line: 1 }]);
});

test('a bad key or pin is a usage error', async () => {
  const { lines, check } = await scene();
  for (const publicKey of [
    undefined,
    [],
    'key.pem',
    keyPair().privateKey,
    keyPair('x25519').publicKey,
  ]) {
    await expect(check(lines, { publicKey })).rejects.toThrow(UsageException);
  }
  await expect(check(lines, { pin: '2' })).rejects.toThrow(UsageException);
});

test('the last line, which nothing signs, can hold nothing else', async () => {
  const { lines, ids, check } = await scene();
  const end = JSON.parse(lines.at(-1));
  const posing = { family: 'approval', event: 'approved', workflowRunId: ids[0], ...end };
  for (const changed of [posing, { ...end, signature: `${end.signature}= approved` }]) {
    const report = await check(lines.with(-1, JSON.stringify(changed)));
    expect(codesOf(report)).toEqual(['export-altered']);
  }
});
