import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { audit } from './audit.js';
import { runIn } from './cluster.js';
import { call } from './plans.js';

/** Too large for the room that is left in a page, so storing it takes new space. */
const BYTES = 60_000;

/**
 * The store fails on either side of a write. `setUp` gives a cluster and `fail(replica)`, which
 * starts the outage and gives the function that ends it.
 */
export function testOutage(name, setUp) {
  async function failAt(point) {
    const { cluster, fail } = await setUp();
    const replica = await cluster.start();
    // A write that is on disk takes everything before it along, so no outage loses the run itself.
    const note = randomBytes(BYTES).toString('base64');
    const plan = [
      [call('send', 'first')],
      [call('send', 'a', { note, resultBytes: BYTES }), call('send', 'b')],
    ];
    const held = replica.hold('ann', { point, skip: 1 });
    const answer = replica.attempt('ask', 'ann', plan);
    await held;
    const mend = await fail(replica);
    await replica.release('ann');
    const { error } = await answer;
    const made = () => cluster.ledger.read().map(({ ref }) => ref);
    const madeBefore = made();
    await mend();
    expect(error).toMatchObject({ name: 'StoreException', outlook: 'continues' });

    // It has written, so recovery finishes it.
    const run = await runIn(replica, 'ann', 'interrupted', 'completed');
    expect(run.status).toBe('completed');
    const { results } = JSON.parse(run.result);
    expect(made()).toEqual(['first', 'a', 'b']);
    expect(results).toEqual(cluster.ledger.read().map(({ receipt }) => receipt));
    await audit(cluster, replica);
    return madeBefore;
  }

  test(`${name} before the intent: the write does not start`, async () => {
    expect(await failAt('before intent')).toEqual(['first']);
  });

  test(`${name} between write and outcome: the result is kept, and the next write waits`, async () => {
    expect(await failAt('after effect')).toEqual(['first', 'a']);
  });
}
