// Makes one tool call with the default store, from each build.
import { createRequire } from 'node:module';

for (const load of [(name) => import(name), createRequire(import.meta.url)]) {
  const { createToolgate, defineTool, PolicyConfiguration } = await load('toolgate/standalone');
  const { FakeModel } = await load('toolgate/testing');
  const model = new FakeModel().calls('ping', {}).replies(() => model.lastResults[0].content);
  const ping = defineTool({
    name: 'ping',
    description: 'Answers',
    inputType: { type: 'object' },
    sideEffectLevel: 'READ_ONLY',
    security: { permission: 'ping', risk: 'LOW', approval: 'AUTO' },
    execute: () => process.versions.node,
  });
  const policy = PolicyConfiguration.preview();
  const toolgate = await createToolgate({
    providers: { model },
    policy,
    tools: [ping],
    requirePrincipal: false,
  });
  console.log(await toolgate.operation({ name: 'ask', model: 'm', tools: ['ping'] })('Ping'));
  await toolgate.close();
}
