import fc from 'fast-check';

export const TENANT = 'bank';
export const MANAGER = 'manager';
export const CUSTOMERS = Array.from({ length: 6 }, (_, n) => `customer-${n}`);

/** The model's replies for one transfer. Most make each call once, and the rest stutter. */
const PLANS = [
  ...Array(3).fill([['debit', 'credit']]),
  ...Array(3).fill([['debit'], ['credit']]),
  [['debit', 'debit', 'credit']],
  [['debit'], ['credit', 'credit']],
  [['debit'], ['debit'], ['credit'], ['credit']],
  [
    ['debit', 'credit'],
    ['debit', 'credit'],
  ],
];

/** The points in a run at which the outside world hears from it. */
const MOMENTS = ['before a write', 'during the debit', 'after a write', 'during the credit'];

/**
 * What everyone does in each transfer. Each trait is dealt like a shuffled pack, so that even a few
 * transfers have all of its values.
 */
export function scriptTransfers(count, seed) {
  let packs = 0;
  function deal(values) {
    const pack = Array.from({ length: count }, (_, n) => values[n % values.length]);
    const shuffled = fc.shuffledSubarray(pack, { minLength: count });
    return fc.sample(fc.noBias(shuffled), { seed: seed + packs++, numRuns: 1 })[0];
  }
  const never = (times) => Array(times).fill(undefined);
  const traits = Object.entries({
    customer: deal(CUSTOMERS),
    plan: deal(PLANS),
    /** The model prefers the newer version's tool, which needs approval. */
    isExpress: deal([true, true, false, false, false]),
    /** The model is down for the first run to reach this moment, for longer than it is retried. */
    outageAt: deal(['before a write', 'after a write', ...never(5)]),
    disconnectsAt: deal([...MOMENTS, ...never(9)]),
    submitsTwice: deal([true, false, false, false]),
    /** How often the client sends the request again after any failure, whatever that says. */
    retries: deal([0, 3, 3, 3, 3, 3]),
    /** Nobody answers what the run asks until the end. */
    isLeftWaiting: deal([true, false, false, false, false]),
    replica: deal([0, 1, 2, 3, 4, 5]),
  });
  return Array.from({ length: count }, (_, id) => ({
    id,
    ...Object.fromEntries(traits.map(([name, values]) => [name, values[id]])),
  }));
}

/** Seeded whole numbers below `max`. They start over after a long while. */
export function numbers(seed, max) {
  const all = fc.sample(fc.noBias(fc.nat(max - 1)), { seed, numRuns: 5003 });
  let drawn = 0;
  return () => all[drawn++ % all.length];
}
