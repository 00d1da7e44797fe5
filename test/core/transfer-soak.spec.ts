import { expect, jest, test } from '@jest/globals';
import { describeWith } from '../support/describe-with.js';
import { usePostgres } from '../crash/support/cluster.js';
import { ENDINGS, faultsToMeet, soak } from '../crash/transfers/soak.js';

jest.setTimeout(120_000);

// The short version of test/soak/transfers.spec.ts.
describeWith('postgres')('behind a proxy that drops replies to COMMIT', () => {
  const postgres = usePostgres();

  test('50 transfers are paid once and whole, with default options', async () => {
    const endings = ENDINGS.slice(0, 2);
    const { faults, counts, settled } = await soak({
      postgresUrl: await postgres.server.createDatabase(),
      size: 50,
      seed: 1,
      endings,
      versions: ['older', 'newer'],
    });
    expect(faults).toEqual([]);
    expect(faultsToMeet(endings, { hasProxy: true }).filter((name) => !counts[name])).toEqual([]);
    // Refusing everything would also break no promise.
    expect(settled.whole).toBeGreaterThan(35);
  });
});
