// An application whose tools are on an MCP server.
import assert from 'node:assert/strict';
import { mcpServer } from 'toolgate/mcp';
import { createToolgate, PolicyConfiguration, type Toolgate } from 'toolgate/standalone';
import { sqliteStore } from 'toolgate/sqlite';
import { scratchFile } from '../harness/scratch.js';
import { resultText, type Call } from '../model/scenario.js';
import { WIRES } from '../model/wire.js';
import { SECRET } from '../toolgate/application.js';
import { PERMISSION } from '../toolgate/classes.js';

export { cpuSoFar } from '../harness/measure.js';

let toolgate: Toolgate;

export async function open(url: string, tools: readonly string[]): Promise<void> {
  const security = { permission: PERMISSION, risk: 'LOW', approval: 'AUTO' } as const;
  toolgate = await createToolgate({
    requirePrincipal: false,
    policy: PolicyConfiguration.secure({
      allowedTools: tools.map((name) => `desk_${name}`),
      allowedPermissions: [PERMISSION],
    }),
    mcpServers: { desk: mcpServer({ url, defaults: { sideEffectLevel: 'READ_ONLY', security } }) },
    store: sqliteStore({ path: scratchFile('client.db') }),
    secret: SECRET,
  });
}

/** Exposes the server's tools, and runs one call through the function bridge. */
export async function execute(call: Call): Promise<void> {
  const { chat } = await toolgate.functions.select({ mcpServices: ['desk'] });
  const calls = [{ ...call, name: `desk_${call.name}` }];
  const reply = await chat.parse(WIRES.completions!.whole({ text: '', calls }) as never);
  assert.equal((await reply.execute())[0]!.content, resultText(call));
}
