// A fresh process that starts one application.
import { runAs } from 'toolgate';
import { S } from '../model/synthetic.js';
import { CUSTOMER, startApplication } from '../toolgate/application.js';
import { fixtureOf } from '../toolgate/fixture.js';

/** Milliseconds to declare the classes and start Nest, and then for the first operation. */
export async function start(tools: number, url: string): Promise<{ boot: number; first: number }> {
  const { setup, turn } = fixtureOf({ ...S, fields: 6, tools }, url);
  const startedAt = performance.now();
  // Chat Completions takes no more than 128 tools.
  const { assistant, close } = await startApplication(setup, { api: 'responses' });
  const bootedAt = performance.now();
  await runAs(CUSTOMER, () => assistant.answer(turn.prompt));
  const first = performance.now() - bootedAt;
  await close();
  return { boot: bootedAt - startedAt, first };
}
