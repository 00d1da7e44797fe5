import { expect, test } from '@jest/globals';
import { Pacer } from './pacer.js';

const withRuns = (runs) => Object.assign(new Pacer(), { runs });

test.each([
  ['a lone run', 1, 1, 60_000],
  ['a few runs of a slow model', 20, 1, 4000],
  ['many runs of a model that answers at once', 400, 1, 2],
  ['a run that has taken many steps', 400, 30, 400],
])('%s waits for nothing', (_, runs, step, tookMs) => {
  const pacer = withRuns(runs);
  expect([pacer.afterReply(step, tookMs), pacer.afterTool()]).toEqual([undefined, undefined]);
});

test('the replies and tools of a busy process wait for the same moment, and later ones for another', async () => {
  const pacer = withRuns(400);
  const first = pacer.afterReply(1, 400);
  expect(first).toBeInstanceOf(Promise);
  expect(pacer.afterReply(6, 250)).toBe(first);
  expect(pacer.afterTool()).toBe(first);
  await first;
  expect(pacer.afterTool()).toBeUndefined();
  const second = pacer.afterReply(1, 400);
  expect(second).not.toBe(first);
  await second;
});
