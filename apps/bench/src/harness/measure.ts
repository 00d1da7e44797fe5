import { setTimeout } from 'node:timers/promises';

/** What some operations cost, in microseconds. CPU is user and system time on all threads. */
export interface Sample {
  readonly operations: number;
  readonly cpu: number;
  readonly wall: number;
}

export function cpuSoFar(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** Times work that gives the number of operations it made. */
export async function sample(work: () => Promise<number>): Promise<Sample> {
  const cpuBefore = cpuSoFar();
  const startedAt = performance.now();
  const operations = await work();
  const wall = (performance.now() - startedAt) * 1000;
  return { operations, cpu: cpuSoFar() - cpuBefore, wall };
}

/** Runs `work` so many times, with at most `concurrency` under way. */
export async function repeat(
  times: number,
  work: (index: number) => Promise<unknown>,
  concurrency = 1,
): Promise<number> {
  let started = 0;
  const lane = async () => {
    while (started < times) await work(started++);
  };
  await Promise.all(Array.from({ length: concurrency }, lane));
  return times;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}

/** The median batch's cost per operation. */
export function perOperation(samples: readonly Sample[], cost: 'cpu' | 'wall'): number {
  return median(samples.map((each) => each[cost] / each.operations));
}

export const BATCHES = 8;

/** Gives the subjects turns, one at a time and in rotating order, so that all meet the same noise. */
export async function interleave<Subject, Result>(
  subjects: readonly Subject[],
  batch: (subject: Subject) => Promise<Result>,
  rounds = BATCHES,
): Promise<Result[][]> {
  const results = subjects.map((): Result[] => []);
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < subjects.length; turn++) {
      const index = (round + turn) % subjects.length;
      results[index]!.push(await batch(subjects[index]!));
    }
  }
  return results;
}

/** Live bytes on the heap and in buffers. */
export async function liveMemory(): Promise<{ heap: number; buffers: number }> {
  // Finalizers run between collections, and free more.
  for (let pass = 0; pass < 3; pass++) {
    await setTimeout(10);
    globalThis.gc!();
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return { heap: heapUsed, buffers: arrayBuffers };
}
