// A replica that posts its events to a webhook, and stops on SIGTERM as an application would.
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';

const manager = { id: 'bob', permissions: ['refund:approve'] };
let toolgate, help;
let dieAfterCommit = false;

const model = {
  async generate({ messages }) {
    const calls = messages.length === 1 ? [{ id: 'c', name: 'refund', arguments: '{}' }] : [];
    const usage = {
      inputTokens: 1,
      outputTokens: 1,
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      reasoningTokens: 0,
    };
    return { text: 'Done', calls, stop: calls[0] ? 'calls' : 'end', usage };
  },
};

const commands = {
  async open({ database, webhook, ...options }) {
    const store = database.path ? sqliteStore(database) : postgresStore(database);
    async function commit(change) {
      const refusal = await store.commit(change);
      if (dieAfterCommit && change.addEvents) process.kill(process.pid, 'SIGKILL');
      return refusal;
    }
    async function post(event, { signal }) {
      await fetch(webhook, { method: 'POST', body: JSON.stringify(event), signal });
    }
    toolgate = await createToolgate({
      providers: { fake: model },
      policy: PolicyConfiguration.secure({
        allowedProviders: ['fake'],
        allowedModels: ['m'],
        allowedTools: ['refund'],
        allowedPermissions: ['refund'],
        allowWorkflowResume: true,
      }),
      store: { ...store, commit },
      secret: 'a-secret-for-tests-of-32-characters',
      tools: [
        defineTool({
          name: 'refund',
          description: 'Refund',
          trust: 'trusted',
          security: { permission: 'refund' },
          execute: () => 'ok',
        }),
      ],
      onEvent: webhook && post,
      delivery: { intervalMs: 20 },
      recovery: false,
      ...options,
    });
    help = toolgate.operation({ name: 'help', model: 'm', tools: ['refund'] });
  },
  dieAfterCommit: () => void (dieAfterCommit = true),
  async ask(id) {
    const asked = runAs({ id, permissions: ['refund'] }, () => help('Refund me'));
    const { approvalId, workflowRunId } = await asked.catch((error) =>
      error.approvalId ? error : Promise.reject(error),
    );
    return { approvalId, workflowRunId };
  },
  async play(id) {
    const { approvalId, workflowRunId } = await commands.ask(id);
    await toolgate.approvals.approve(approvalId, { approver: manager });
    await toolgate.runs.resume(workflowRunId);
  },
};

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ kind: 'reply', id, value: await commands[command](...args) });
  } catch ({ name, message }) {
    process.send({ kind: 'reply', id, error: { name, message } });
  }
});
process.on('SIGTERM', async () => {
  const closed = toolgate.close();
  process.send({ kind: 'closing' });
  await closed;
  process.exit(0);
});
process.on('disconnect', () => process.exit(1));
