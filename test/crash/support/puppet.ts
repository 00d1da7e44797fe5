// The worker's end of a `Replica`: it takes commands, and can be held at the points it passes.
import { StoreException } from 'toolgate/standalone';
import { recordedIn } from '../../support/recorded.js';

export const tell = (message) => process.connected && process.send(message);

// Leases, deadlines and expiries keep their real lengths; tests move the store's clock past them.
let clockOffset = 0;

const traps = new Map();
const held = new Map();
/** The requesters whose commits all fail. */
const cutOff = new Set();

/** Reports a point, and holds the requester's run there if a trap says so. */
export async function reach(who, point) {
  tell({ kind: 'point', who, point });
  const trap = traps.get(who);
  if (!trap || (trap.point && trap.point !== point) || trap.skip-- > 0) return;
  traps.delete(who);
  if (trap.fail === 'for good') cutOff.add(who);
  if (trap.fail) throw new StoreException('The connection was lost.');
  await new Promise((resolve) => {
    held.set(who, resolve);
    // Stopping itself, the process is known to hold no database lock.
    process.send(
      { kind: 'held', who, point },
      () => trap.stop && process.kill(process.pid, 'SIGSTOP'),
    );
  });
}

/** The store, with a point before and after each commit, and the clock that tests move. */
export function withPoints(store) {
  async function commit(change) {
    const has = (event) => recordedIn(change).includes(`"event":"${event}"`);
    const name = has('intent') ? 'intent' : has('succeeded') ? 'outcome' : 'commit';
    if (cutOff.has(change.run.principalId)) throw new StoreException('There is no connection.');
    await reach(change.run.principalId, `before ${name}`);
    const refusal = await store.commit(change);
    if (refusal) tell({ kind: 'refused' });
    else await reach(change.run.principalId, `after ${name}`);
    return refusal;
  }
  const replaced = { commit, now: () => store.now() + clockOffset };
  return new Proxy(store, {
    get: (_, key) => replaced[key] ?? store[key]?.bind?.(store) ?? store[key],
  });
}

const common = {
  setClock: (offset) => void (clockOffset = offset),
  reconnect: (who) => void cutOff.delete(who),
  trap: (who, trap) => void traps.set(who, { skip: 0, ...trap }),
  untrap: (who) => void traps.delete(who),
  release: (who) => held.get(who)(),
  /** Lets the process end by itself, which it does only if nothing was left open. */
  letGo: () => process.channel.unref(),
};

export function obey(commands) {
  const all = { ...common, ...commands };
  process.on('message', async ({ id, command, args }) => {
    try {
      tell({ kind: 'reply', id, value: await all[command](...args) });
    } catch (error) {
      const { name, message, reason, workflowRunId, approvals, effects, outlook } = error;
      tell({
        kind: 'reply',
        id,
        error: { name, message, reason, workflowRunId, approvals, effects, outlook },
      });
    }
  });
  process.on('disconnect', () => process.exit(1));
}
