// A process that makes runs and prunes them.
import assert from 'node:assert/strict';
import { runAs } from 'toolgate';
import { repeat } from '../harness/measure.js';
import { S } from '../model/synthetic.js';
import { anotherCustomer, startApplication, type Variant } from '../toolgate/application.js';
import { fixtureOf } from '../toolgate/fixture.js';

/** Each run is another customer's. Gives the number of evidence records in one. */
export async function makeAndPrune(url: string, store: Variant, runs: number): Promise<number> {
  const { setup, turn } = fixtureOf(S, url);
  const application = await startApplication(setup, { ...store, retentionMs: 0 });
  const { toolgate, assistant } = application;
  await repeat(runs, () => runAs(anotherCustomer(), () => assistant.answer(turn.prompt)), 32);
  await toolgate.evidence.checkpoint();
  while ((await toolgate.runs.prune()) > 0);
  let records = 0;
  for await (const _ of toolgate.evidence.records()) records++;
  assert.equal(records % runs, 0);
  await application.close();
  return records / runs;
}
