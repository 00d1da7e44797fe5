// One replica of the shop, in a process of its own, doing what its parent tells it.
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, runAs } from 'toolgate/standalone';
import { Ledger, machineTime } from './ledger.js';
import { manager, PLANS } from './plans.js';
import { obey, reach, tell, withPoints } from './puppet.js';
import { shop } from './shop.js';

let toolgate, serve, ledger;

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

  ask: (who, plan, options) =>
    runAs({ id: who, tenantId: 't1', permissions: ['shop'] }, () => serve({ who, plan }, options)),
  async approve(approvalId) {
    await toolgate.approvals.approve(approvalId, { approver: manager });
    ledger.add({ type: 'approval', approvalId });
  },
  reject: (approvalId) => toolgate.approvals.reject(approvalId, { approver: manager }),
  resume: (id) => toolgate.runs.resume(id),
  cancel: (id) => toolgate.runs.cancel(id),
  continue: (id) => toolgate.runs.continue(id, { by: manager }),
  /** These two give the ends of the span in which no write may start. */
  async pause(scope) {
    await toolgate.controls.pause({ ...scope, by: { id: 'root' }, reason: 'An incident' });
    return machineTime();
  },
  async unpause(scope) {
    const time = machineTime();
    await toolgate.controls.unpause({ ...scope, by: { id: 'root' }, reason: 'It is over' });
    return time;
  },
  settle: (id, settlement) => toolgate.runs.settle(id, { operator: manager, ...settlement }),
  timeline: (id) => toolgate.runs.timeline(id),
  usage: () => toolgate.usage({ by: 'tenant' }),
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

obey(commands);
