// One contender's process.
import assert from 'node:assert/strict';
import { setTimeout } from 'node:timers/promises';
import type { Loop, Setup } from '../contenders/contender.js';
import type { Entrant } from '../contenders/index.js';
import { median, repeat, sample, type Sample } from '../harness/measure.js';
import { answerOf, type Call, type Scenario } from '../model/scenario.js';
import { scenarioOf, type Workload } from '../model/workload.js';

export { liveMemory } from '../harness/measure.js';

let loop: Loop;
let scenario: Scenario;
/** Every call of the scenario. Conversations are played in order, so tools run in this order. */
let calls: readonly Call[];
let played: { conversations: number; callsDue: number; callsRun: number };

export async function open(entrant: Entrant, workload: Workload, url: string, toolMs = 0) {
  scenario = scenarioOf(workload);
  calls = scenario.conversations.flat().flatMap((turn) => turn.replies.flatMap((r) => r.calls));
  played = { conversations: 0, callsDue: 0, callsRun: 0 };
  const setup: Setup = {
    scenario,
    url,
    async runTool() {
      const call = calls[played.callsRun++ % calls.length]!;
      if (toolMs > 0) await setTimeout(toolMs);
      return call.result;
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

/** Plays the next conversations. Only a made-up one, whose results are alike, can run concurrently. */
export async function play(conversations: number, concurrency = 1): Promise<Sample> {
  let operations = 0;
  const converse = async () => {
    const ask = loop.converse();
    const index = played.conversations++ % scenario.conversations.length;
    for (const turn of scenario.conversations[index]!) {
      assert.equal(await ask(turn.prompt), answerOf(turn));
      for (const reply of turn.replies) played.callsDue += reply.calls.length;
      operations++;
    }
  };
  const cost = await sample(() =>
    repeat(conversations, converse, concurrency).then(() => operations),
  );
  assert.equal(played.callsRun, played.callsDue, 'Every tool must have run once.');
  return cost;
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
