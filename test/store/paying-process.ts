// Makes one write on a SQLite file. The tool prints a line, which marks its place in a trace.
import { writeSync } from 'node:fs';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration, runAs } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

async function pay(path: string, mode: string) {
  const store = sqliteStore({ path });
  const unsynced = { ...store, commit: (commit) => store.commit({ ...commit, durable: false }) };
  const toolgate = await createToolgate({
    providers: { fake: new FakeModel().calls('pay').says('Done') },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: ['pay'],
      allowedPermissions: ['pay'],
    }),
    store: mode === 'unsynced' ? unsynced : store,
    secret: 'a-secret-for-tests-of-32-characters',
    recovery: false,
    tools: [
      defineTool({
        trust: 'trusted',
        name: 'pay',
        description: 'Pay',
        inputType: { type: 'object', properties: {} },
        sideEffectLevel: 'WRITE',
        security: { permission: 'pay', risk: 'LOW', approval: 'AUTO' },
        execute: () => writeSync(1, 'PAYING'),
      }),
    ],
  });
  const serve = toolgate.operation({ name: 'serve', model: 'm', tools: ['pay'] });
  await runAs({ id: 'ann', permissions: ['pay'] }, () => serve('Pay'));
  await toolgate.close();
}

void pay(process.argv[2], process.argv[3]);
