// The process of one way to make a payment.
import assert from 'node:assert/strict';
import { repeat, sample, type Sample } from '../harness/measure.js';
import type { Payer } from '../payers/payer.js';

let payer: Payer;
let orders = 0;

export async function open(module: 'toolgate' | 'dbos' | 'bare', url: string): Promise<void> {
  const { create } = (await import(`../payers/${module}.js`)) as {
    create(this: void, url: string): Payer | Promise<Payer>;
  };
  payer = await create(url);
}

export function pay(times: number, concurrency: number): Promise<Sample> {
  const one = async () => {
    const { id } = await payer.pay({ orderId: `order-${++orders}`, cents: 500 });
    assert(id > 0, 'The caller must get the id of the row.');
  };
  return sample(() => repeat(times, one, concurrency));
}

export async function close(): Promise<void> {
  await payer.close();
}
