import { expect, jest, test } from '@jest/globals';
import { usePostgres } from '../crash/support/cluster.js';
import { ENDINGS, faultsToMeet, soak } from '../crash/transfers/soak.js';
import { describeWith } from '../support/describe-with.js';

jest.setTimeout(15 * 60_000);

const seed = Number(process.env.TOOLGATE_SEED ?? 2027);
const versions = ['older', 'newer', 'older'];

async function expectOnceAndWhole(postgresUrl?) {
  const endings = [...ENDINGS, ...ENDINGS];
  const { faults, ...report } = await soak({ postgresUrl, size: 1000, seed, endings, versions });
  process.stderr.write(`${postgresUrl ? 'PostgreSQL' : 'SQLite'}: ${JSON.stringify(report)}\n`);
  expect(faults).toEqual([]);

  const toMeet = [
    ...faultsToMeet(endings, { hasProxy: postgresUrl !== undefined }),
    ...(postgresUrl ? ['told of a store outage'] : []),
    'handed over',
    'settled as not made',
  ];
  expect(toMeet.filter((fault) => !report.counts[fault])).toEqual([]);
  expect(report.recovered.waiting).toBeGreaterThan(0);
  // Refusing everything would also break no promise.
  expect(report.settled.whole).toBeGreaterThan(900);
}

test(`1,000 transfers on SQLite (seed ${seed}) are paid once and whole`, () =>
  expectOnceAndWhole());

describeWith('postgres')('behind a proxy that drops replies to COMMIT', () => {
  const postgres = usePostgres();

  test(`1,000 transfers on PostgreSQL (seed ${seed}) are paid once and whole`, async () =>
    expectOnceAndWhole(await postgres.server.createDatabase()));
});

test("with `repeats: 'allow'`, the same audit finds transfers that were paid twice", async () => {
  const { faults } = await soak({ size: 40, seed, endings: [], versions, repeats: 'allow' });
  expect(faults).toContainEqual(expect.stringContaining('was paid twice'));
});
