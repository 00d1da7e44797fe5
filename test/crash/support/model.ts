import { expect } from '@jest/globals';
import fc from 'fast-check';
import { audit } from './audit.js';
import { call, DAY, MINUTE } from './plans.js';
import { BATCHES, CRASHES, Reference } from './reference.js';

/** No crash's downtime reaches the end of the grace period, and `expire` does. */
const OPTIONS = { recovery: false, settleGraceMs: DAY };

const action = (weight, name, argument = fc.constant(undefined)) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(name), argument),
});
const actions = fc.array(
  fc.oneof(
    action(24, 'approve', fc.nat(2)),
    action(3, 'reject', fc.nat(2)),
    action(3, 'expire'),
    action(8, 'resume'),
    action(10, 'crash', fc.constantFrom(...Object.keys(CRASHES))),
    action(8, 'settle'),
    action(1, 'cancel'),
  ),
  { maxLength: 50, size: 'max' },
);

/** Plays random actions on real processes and on the reference. Gives each `action: reply` it saw. */
export async function checkAgainstReference(cluster, { seed, numRuns }) {
  const seen = new Set();
  let replica = await cluster.start(OPTIONS);
  let played = 0;

  async function play(sequence) {
    const who = `run ${++played}`;
    const plan = BATCHES.map((batch) => batch.map((index) => call('pay', `${who}/${index}`)));
    const id = (await replica.attempt('ask', who, plan)).error.workflowRunId;
    const reference = new Reference();
    const send = async (...command) => {
      const { error } = await replica.attempt(...command);
      return error ? (error.reason ?? error.name) : 'ok';
    };
    const approvalId = (index) => `${id}_00${index + 1}`;

    // Each gives the real reply and the expected one.
    const steps = {
      approve: async (index) => [
        await send('approve', approvalId(index)),
        reference.decide(index, 'approved'),
      ],
      reject: async (index) => [
        await send('reject', approvalId(index)),
        reference.decide(index, 'rejected'),
      ],
      resume: async () => [await send('resume', id), reference.resume()],
      cancel: async () => [await send('cancel', id), reference.cancel()],
      expire() {
        cluster.skip(2 * DAY);
        return ['ok', reference.waitLong()];
      },
      async settle() {
        const { index = 0, made = true } = reference.doubt ?? {};
        return [
          await send('settle', id, { idempotencyKey: `${id}-${index}`, happened: made }),
          reference.settle(),
        ];
      },
      async crash(point) {
        const held = replica.hold(who, { point }).then(() => 'crashed');
        const reply = await Promise.race([held, send('resume', id)]);
        if (reply === 'crashed') {
          await replica.kill();
          cluster.skip(MINUTE);
          replica = await cluster.start(OPTIONS);
        } else await replica.call('untrap', who);
        return [reply, reference.resume(point)];
      },
    };

    for (const [name, argument] of sequence) {
      const [reply, expected] = await steps[name](argument);
      const run = await replica.call('timeline', id);
      const { calls, status } = reference;
      expect({
        reply,
        status: run.status,
        approvals: run.approvals.map((approval) => approval.status),
        effects: run.effects.map((effect) => effect.status),
        made: cluster.ledger.read().flatMap((write) => (write.who === who ? write.ref : [])),
      }).toEqual({
        reply: expected,
        status,
        approvals: calls.map(({ approval }) => approval),
        effects: calls.flatMap(({ write }) =>
          write === 'done' || write === 'unknown' ? write : [],
        ),
        made: calls.flatMap(({ made, index }) => (made ? `${who}/${index}` : [])),
      });
      seen.add(`${name}: ${reply}`);
    }
  }

  await fc.assert(fc.asyncProperty(fc.noBias(actions), play), { seed, numRuns });
  await audit(cluster, replica);
  return [...seen];
}
