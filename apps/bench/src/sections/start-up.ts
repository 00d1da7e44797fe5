import { interleave, median } from '../harness/measure.js';
import { fieldOf } from '../harness/race.js';
import { spawn } from '../harness/remote.js';
import { table, target } from '../harness/report.js';
import { S } from '../model/synthetic.js';
import type * as StartUp from '../workers/start-up.js';

export async function startUp(): Promise<void> {
  const { server } = fieldOf([]);
  const counts = [1, 1001];
  const starts = await interleave(counts, async (tools) => {
    const url = await server.play({ ...S, fields: 6, tools });
    return spawn<typeof StartUp>('workers/start-up.js').start(tools, url);
  });
  const boots = starts.map((each) => median(each.map(({ boot }) => boot)));
  table(
    ['Tools, each with its own DTO of 6 fields', 'start-up, ms', 'first operation, ms'],
    counts.map((tools, index) => [
      tools,
      boots[index]!,
      median(starts[index]!.map(({ first }) => first)),
    ]),
  );
  target('Milliseconds that 1,000 tools add to start-up', boots[1]! - boots[0]!, { most: 300 });
}
