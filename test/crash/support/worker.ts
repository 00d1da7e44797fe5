// One replica of the shop, in a process of its own, doing what its parent tells it.
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, runAs, StoreException } from 'toolgate/standalone';
import { Ledger } from './ledger.js';
import { manager, PLANS } from './plans.js';
import { shop } from './shop.js';

const tell = (message) => process.connected && process.send(message);

// Leases, deadlines and expiries keep their real lengths; tests move the store's clock past them.
let clockOffset = 0;

const traps = new Map();
const held = new Map();
/** The requesters whose commits all fail. */
const cutOff = new Set();
let toolgate, serve, ledger;

/** Reports a point, and holds the requester's run there if a trap says so. */
async function reach(who, point) {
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

function withPoints(store) {
  async function commit(change) {
    const has = (event) => change.evidence.includes(`"event":"${event}"`);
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

const commands = {
  async open({ database, ledgerPath, queue, options }) {
    ledger = new Ledger(ledgerPath);
    const application = shop(ledger, reach);
    const store = database.path ? sqliteStore(database) : postgresStore(database);
    const driver = queue && (await import('toolgate/bullmq')).bullmqRecovery(queue);
    const log = (line) => tell({ kind: 'log', line });
    toolgate = await createToolgate({
      ...application.options,
      store: withPoints(store),
      recovery: { intervalMs: 20, driver },
      logger: { warn: log, error: log },
      onEvent: ({ type, principalId }) => tell({ kind: 'event', type, who: principalId }),
      ...options,
    });
    serve = toolgate.operation(application.operation);
  },
  setClock: (offset) => void (clockOffset = offset),
  /** Sets this machine's own clock wrong. */
  skewClock(ms) {
    const RealDate = Date;
    const now = () => RealDate.now() + ms;
    globalThis.Date = new Proxy(RealDate, {
      get: (_, key) => (key === 'now' ? now : RealDate[key]),
      construct: (_, args) => Reflect.construct(RealDate, args.length > 0 ? args : [now()]),
    });
  },
  wallClock: () => Date.now(),
  reconnect: (who) => void cutOff.delete(who),
  trap: (who, trap) => void traps.set(who, { skip: 0, ...trap }),
  untrap: (who) => void traps.delete(who),
  release: (who) => held.get(who)(),

  ask: (who, plan, options) =>
    runAs({ id: who, tenantId: 't1', permissions: ['shop'] }, () => serve({ who, plan }, options)),
  async approve(approvalId) {
    await toolgate.approvals.approve(approvalId, { approver: manager });
    ledger.add({ type: 'approval', approvalId });
  },
  reject: (approvalId) => toolgate.approvals.reject(approvalId, { approver: manager }),
  resume: (id) => toolgate.runs.resume(id),
  cancel: (id) => toolgate.runs.cancel(id),
  settle: (id, settlement) => toolgate.runs.settle(id, { operator: manager, ...settlement }),
  timeline: (id) => toolgate.runs.timeline(id),
  async list() {
    const runs = [];
    let cursor;
    do {
      const page = await toolgate.runs.list({ tenantId: 't1', limit: 100, cursor });
      runs.push(...page.items);
      cursor = page.nextCursor;
    } while (cursor);
    return runs;
  },
  close: () => toolgate.close(),

  /** Takes a plan from the request to the answer, approving whatever it asks. */
  async play(who, plan) {
    try {
      return await commands.ask(who, plan);
    } catch (error) {
      if (!error.approvals) throw error;
      for (const { approvalId } of error.approvals) await commands.approve(approvalId);
      return commands.resume(error.workflowRunId);
    }
  },
  async playUntilKilled(name, firstPlan) {
    const plans = Object.values(PLANS);
    for (let n = firstPlan; ; n++) {
      await commands.play(`${name}.${n}`, plans[n % plans.length](`${name}.${n}`));
      // SQLite answers at once, so without this no timer, and so no recovery, would get a turn.
      await new Promise(setImmediate);
    }
  },
};

process.on('message', async ({ id, command, args }) => {
  try {
    tell({ kind: 'reply', id, value: await commands[command](...args) });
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
/** Lets the process end by itself, which it does only if nothing was left open. */
commands.letGo = () => process.channel.unref();
