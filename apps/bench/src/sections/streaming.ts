import { AI_SDK, BARE, toolgate } from '../contenders/index.js';
import { interleave, median, perOperation } from '../harness/measure.js';
import { fieldOf, type Field } from '../harness/race.js';
import { table, target } from '../harness/report.js';
import { S } from '../model/synthetic.js';

/** Each runner's CPU per chunk and its wait for the first text, in microseconds. */
async function measure({ server, runners }: Field, chunks: number, gapMs: number, batch: number) {
  const workload = { ...S, rounds: 0, answerWords: chunks };
  const url = await server.play(workload, { chunkGapMs: gapMs });
  for (const { entrant, process } of runners) {
    await process.open(entrant, workload, url);
    await process.stream(batch * 4);
  }
  const batches = await interleave(runners, ({ process }) => process.stream(batch));
  for (const { process } of runners) await process.close();
  return batches.map((samples) => ({
    perChunk: perOperation(samples, 'cpu') / chunks,
    firstText: median(samples.map(({ firstText }) => firstText)),
  }));
}

export async function streaming(): Promise<void> {
  const entrants = [
    toolgate(),
    BARE,
    { ...AI_SDK, label: 'AI SDK `streamText`' },
    toolgate('Toolgate, Responses API', { api: 'responses' }),
    toolgate('Toolgate, Anthropic API', { api: 'anthropic' }),
  ];
  const field = fieldOf(entrants);
  const short = await measure(field, 1, 0, 100);
  const burst = await measure(field, 1000, 0, 8);
  const paced = await measure(field, 300, 1, 1);

  table(
    ['µs', 'CPU per chunk, in a burst', 'CPU per chunk, 1 ms apart', 'to the first text'],
    entrants.map(({ label }, index) => [
      label,
      burst[index]!.perChunk,
      paced[index]!.perChunk,
      short[index]!.firstText,
    ]),
  );
  for (const [name, [ours, , theirs]] of Object.entries({ burst, paced })) {
    target(`CPU per chunk over the AI SDK's, ${name}`, ours!.perChunk / theirs!.perChunk, {
      most: 0.5,
    });
  }
  const added = short[0]!.firstText - short[1]!.firstText;
  target('Milliseconds added before the first text', added / 1000, { most: 2 });
}
