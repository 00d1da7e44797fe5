// One replica, in a process of its own. It hosts an application for each library, each with its own
// database and Toolgate, so that one kill strikes them all.
import { AsyncLocalStorage } from 'node:async_hooks';
import { postgresStore } from 'toolgate/postgres';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';
import { Ledger } from '../../crash/support/ledger.js';
import { obey, reach, tell, withPoints } from '../../crash/support/puppet.js';
import { ON_POSTGRES } from './libraries.js';
import { libraryOf, planOf, requester } from './plans.js';

const AUTO = { permission: 'pay', risk: 'LOW', approval: 'AUTO' };
const SECURITY = { pay: AUTO, declined: AUTO, approved: { ...AUTO, approval: 'HUMAN_REQUIRED' } };
const TOOLS = Object.keys(SECURITY);
const approver = { id: 'manager', tenantId: 't1', permissions: ['pay:approve'] };

const applications = new Map();
/** Whose request is being played. A run that recovery continues has nobody's. */
const playing = new AsyncLocalStorage();

function withTransactionPoints(transactions) {
  async function transaction(work) {
    const who = playing.getStore();
    if (!who) return transactions.transaction(work);
    await reach(who, 'before BEGIN');
    const result = await transactions.transaction(async (tx) => {
      await reach(who, 'after BEGIN');
      const value = await work(tx);
      await reach(who, 'before COMMIT');
      return value;
    });
    await reach(who, 'after COMMIT');
    return result;
  }
  return { ...transactions, transaction };
}

function toolsOn({ insert }) {
  return TOOLS.map((name) =>
    defineTool({
      name,
      description: name,
      inputType: { type: 'object', properties: { ref: { type: 'string' } }, required: ['ref'] },
      sideEffectLevel: 'WRITE',
      security: SECURITY[name],
      trust: 'trusted',
      transactional: true,
      async execute({ ref }, { transaction, principal }) {
        await reach(principal.id, 'before the row');
        const id = await insert(transaction, ref);
        await reach(principal.id, 'after the row');
        if (name === 'declined') throw new Error('Declined.');
        return { id };
      },
    }),
  );
}

/** It plays the requester's plan, and answers with the id of each row that it was told of. */
const newModel = () =>
  new FakeModel().otherwise(async ({ messages }) => {
    const who = messages[0].text;
    await reach(who, 'model');
    const batches = messages.filter(({ role }) => role === 'tool');
    const calls = planOf(who)[batches.length];
    if (calls) return { calls };
    const results = batches.flatMap((batch) => batch.results);
    return JSON.stringify(
      results.map((each) => (each.isError ? null : JSON.parse(each.content).id)),
    );
  });

async function open(name, { url, storeUrl = url }, { ledger, poolSize = 4, ...options }) {
  const library = await ON_POSTGRES[name](url, poolSize);
  const log = (line) => tell({ kind: 'log', line: `${name}: ${line}` });
  const toolgate = await createToolgate({
    tools: toolsOn(library),
    transactions: withTransactionPoints(library.transactions),
    store: withPoints(postgresStore({ connectionString: storeUrl })),
    providers: { fake: newModel() },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: TOOLS,
      allowedPermissions: ['pay'],
      allowWorkflowResume: true,
    }),
    secret: 'a-secret-for-tests-of-32-characters',
    retry: { initialDelayMs: 1 },
    logger: { warn: log, error: log },
    async onEvent({ type, eventId, principalId: who }) {
      if (type === 'tool.error') return;
      await reach(who, `before ${type}`);
      new Ledger(ledger).add({ type: 'event', event: type, eventId, who });
      await reach(who, `after ${type}`);
    },
    ...options,
  });
  const serve = toolgate.operation({ name: 'serve', model: 'm', tools: TOOLS });
  applications.set(name, { toolgate, serve });
}

const commands = {
  async open(databases, options) {
    await Promise.all(Object.entries(databases).map(([name, urls]) => open(name, urls, options)));
  },

  /** Takes a plan from the request to the answer, approving whatever it asks. */
  play: (who) =>
    playing.run(who, async () => {
      const { serve } = applications.get(libraryOf(who));
      try {
        return await runAs({ id: who, tenantId: 't1', permissions: ['pay'] }, () => serve(who));
      } catch (error) {
        if (!error.approvalId) throw error;
        await commands.approve(libraryOf(who), error.approvalId);
        return commands.resume(libraryOf(who), error.workflowRunId);
      }
    }),
  async playUntilKilled(library, firstPlan, label) {
    for (let n = firstPlan; ; n++) await commands.play(requester(library, n, `${label}.${n}`));
  },

  approve: (library, id) => applications.get(library).toolgate.approvals.approve(id, { approver }),
  resume: (library, id) => applications.get(library).toolgate.runs.resume(id),
  timeline: (library, id) => applications.get(library).toolgate.runs.timeline(id),
  async list(library) {
    const { runs } = applications.get(library).toolgate;
    const all = [];
    let cursor;
    do {
      const page = await runs.list({ tenantId: 't1', limit: 100, cursor });
      all.push(...page.items);
      cursor = page.nextCursor;
    } while (cursor);
    return all;
  },
};

obey(commands);
// A spare process waits with its libraries loaded.
void Promise.all([import('typeorm'), import('../prisma/generated/postgres/client.js')]);
