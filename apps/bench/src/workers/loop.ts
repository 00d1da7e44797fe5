// One contender's process.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import type { Loop, Setup } from '../contenders/contender.js';
import type { Entrant } from '../contenders/index.js';
import { median, repeat, sample, type Sample } from '../harness/measure.js';
import { answerOf, callFinder, type Scenario } from '../model/scenario.js';
import { scenarioOf, type Workload } from '../model/workload.js';

export { cpuSoFar, liveMemory } from '../harness/measure.js';

let loop: Loop;
let scenario: Scenario;
let played: { conversations: number; callsDue: number; callsRun: number };

export async function open(entrant: Entrant, workload: Workload, url: string, toolMs = 0) {
  scenario = scenarioOf(workload);
  const findCall = callFinder(scenario);
  played = { conversations: 0, callsDue: 0, callsRun: 0 };
  const setup: Setup = {
    scenario,
    url,
    async runTool(name, input) {
      played.callsRun++;
      if (toolMs > 0) await setTimeout(toolMs);
      return findCall(name, input).result;
    },
    fetch: entrant.leanTransport
      ? (await import('../contenders/lean-fetch.js')).leanFetch()
      : undefined,
  };
  const contender = (await import(`../contenders/${entrant.module}.js`)) as {
    create(setup: Setup, options?: object): Loop | Promise<Loop>;
  };
  loop = await contender.create(setup, entrant.options);
}

/** How conversations are played, beyond their number. */
export interface Pace {
  /** The first conversations start at random within this time, so that they are not in step. */
  readonly spreadMs?: number;
  readonly streamed?: boolean;
}

async function askStreamed(prompt: string): Promise<string> {
  let answer = '';
  await loop.stream!(prompt, (text) => (answer += text));
  return answer;
}

/** Plays the next conversations. `durations` has each operation's milliseconds. */
export async function play(
  conversations: number,
  concurrency = 1,
  { spreadMs, streamed }: Pace = {},
): Promise<Sample & { durations: number[] }> {
  const durations: number[] = [];
  const converse = async (position: number) => {
    const serial = played.conversations++;
    if (spreadMs && position < concurrency) await setTimeout(Math.random() * spreadMs);
    const ask = streamed ? askStreamed : loop.converse();
    const turns = scenario.conversations[serial % scenario.conversations.length]!;
    for (const turn of turns) {
      const prompt = turn === turns[0] ? `${turn.prompt} #${serial}` : turn.prompt;
      const startedAt = performance.now();
      assert.equal(await ask(prompt), answerOf(turn));
      durations.push(performance.now() - startedAt);
      for (const reply of turn.replies) played.callsDue += reply.calls.length;
    }
  };
  const cost = await sample(() =>
    repeat(conversations, converse, concurrency).then(() => durations.length),
  );
  assert.equal(played.callsRun, played.callsDue, 'Every tool must have run once.');
  return { ...cost, durations };
}

/** Starts the first turn many times at once, and holds no more than a promise for each. */
export async function startAll(times: number): Promise<void> {
  const turn = scenario.conversations[0]![0]!;
  const answers = await Promise.all(
    Array.from({ length: times }, () => loop.converse()(turn.prompt)),
  );
  assert.deepEqual(new Set(answers), new Set([answerOf(turn)]));
}

/** Streams the first turn. `firstText` is the median wait for text, in microseconds. */
export async function stream(times: number): Promise<Sample & { firstText: number }> {
  const turn = scenario.conversations[0]![0]!;
  const waits: number[] = [];
  const cost = await sample(() =>
    repeat(times, async () => {
      const startedAt = performance.now();
      let answer = '';
      await loop.stream!(turn.prompt, (text) => {
        if (!answer) waits.push((performance.now() - startedAt) * 1000);
        answer += text;
      });
      assert.equal(answer, answerOf(turn));
    }),
  );
  return { ...cost, firstText: median(waits) };
}

/** Shuts the contender down, and gives the CPU that took: the work that it had put off. */
export async function close(): Promise<number> {
  return (await sample(async () => (await loop.close?.(), 1))).cpu;
}
