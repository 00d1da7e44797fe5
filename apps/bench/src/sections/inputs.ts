import { spawn } from '../harness/remote.js';
import { table } from '../harness/report.js';
import type * as Inputs from '../workers/inputs.js';

export async function inputs(): Promise<void> {
  const worker = spawn<typeof Inputs>('workers/inputs.js');
  const rows: [string, ...number[]][] = [];
  for (const name of await worker.featureNames()) {
    rows.push([
      name,
      await worker.measure(name, 200, 100),
      await worker.measure(name, 20_000, 20),
      await worker.measure(name, 200_000, 5),
    ]);
  }
  table(['CPU µs per operation', '200 B', '20 KB', '200 KB'], rows);
}
