// A process with runs that wait for approval.
import assert from 'node:assert/strict';
import type { ApprovalSuspendedException } from 'toolgate';
import { repeat, sample } from '../harness/measure.js';
import { answerOf, type Turn } from '../model/scenario.js';
import { S } from '../model/synthetic.js';
import {
  approveAndResume,
  APPROVER,
  startApplication,
  suspend,
  type Application,
  type Variant,
} from '../toolgate/application.js';
import { fixtureOf } from '../toolgate/fixture.js';

export { liveMemory } from '../harness/measure.js';

const PAGE = 50;

let application: Application;
let turn: Turn;
const waiting: ApprovalSuspendedException[] = [];

export async function open(url: string, store: Variant = {}): Promise<void> {
  const fixture = fixtureOf(S, url);
  turn = fixture.turn;
  application = await startApplication(fixture.setup, { ...store, tools: 'approved write' });
}

/** Suspends runs, and forgets them. */
export function abandon(count: number) {
  return repeat(count, () => suspend(application, turn.prompt), 32);
}

/** Suspends runs for `resume`. */
export function prepare(count: number) {
  return repeat(count, async () => waiting.push(await suspend(application, turn.prompt)), 32);
}

export function resume(count: number) {
  return sample(() =>
    repeat(count, async () => {
      assert.equal(await approveAndResume(application, waiting.pop()!), answerOf(turn));
    }),
  );
}

export function listInbox(times: number) {
  return sample(() =>
    repeat(times, async () => {
      const page = await application.toolgate.approvals.list({ viewer: APPROVER, limit: PAGE });
      assert.equal(page.items.length, PAGE);
    }),
  );
}

export const close = () => application.close();
