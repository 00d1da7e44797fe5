// The program that the suite's client scenarios drive. It takes the server's URL, and has a scripted
// model make the scenario's calls, or else call each tool that it is offered.
import { mcpServer } from 'toolgate/mcp';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, PolicyConfiguration } from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

const SAMPLES = { string: 'a', number: 1, integer: 1, boolean: true };
const { toolCalls } = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

function sampleCall({ name, parameters: { properties, required = [] } }) {
  const fields = required.map((field) => [field, SAMPLES[properties[field].type]]);
  return { name, input: Object.fromEntries(fields) };
}

const model = new FakeModel().otherwise(({ messages, tools }) => {
  if (messages.length > 1 || tools.length === 0) return 'Done';
  const given = toolCalls?.map((call) => ({ name: `s_${call.name}`, input: call.arguments }));
  return { calls: given ?? tools.map(sampleCall) };
});
const security = { permission: 'read', risk: 'LOW', approval: 'AUTO' };
const toolgate = await createToolgate({
  requirePrincipal: false,
  providers: { model },
  policy: PolicyConfiguration.preview(),
  store: sqliteStore({ path: ':memory:' }),
  mcpServers: {
    s: mcpServer({
      url: process.argv.at(-1),
      defaults: { sideEffectLevel: 'READ_ONLY', security },
    }),
  },
});
try {
  await toolgate.operation({ name: 'call', model: 'm', mcpServices: ['s'] })('Call the tools');
} finally {
  await toolgate.close();
}
