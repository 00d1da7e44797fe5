import { describe } from '@jest/globals';
import { hasMongo } from './mongo.js';
import { hasPgbouncer, hasPostgres } from './postgres.js';
import { hasRedis } from './redis.js';
import { folderWith } from './server-process.js';

const installed = {
  postgres: hasPostgres,
  pgbouncer: hasPgbouncer,
  redis: hasRedis,
  mongo: hasMongo,
  strace: folderWith(['strace']) !== undefined,
};

/**
 * `describe` for tests that need servers: `describeWith('postgres', 'redis')(name, body)`. Without
 * the binaries it says what it skips or, with `TOOLGATE_REQUIRE_SERVERS=1`, throws.
 */
export function describeWith(...servers: (keyof typeof installed)[]) {
  const missing = servers.filter((server) => !installed[server]);
  return (name: string, body: () => void): void => {
    if (missing.length === 0) return describe(name, body);
    const reason = `"${name}" needs ${missing.join(' and ')}, which could not be found`;
    if (process.env.TOOLGATE_REQUIRE_SERVERS === '1') {
      throw new Error(`${reason}, and TOOLGATE_REQUIRE_SERVERS=1 allows no skip.`);
    }
    // Jest does not show the console of a file whose tests are all skipped.
    process.stderr.write(`Skipped: ${reason}.\n`);
    describe.skip(name, body);
  };
}
