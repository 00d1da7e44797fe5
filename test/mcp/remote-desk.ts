import { mcpServer } from 'toolgate/mcp';
import { allowAll, AUTO, desk } from '../support/desk.js';

export const READ = { sideEffectLevel: 'READ_ONLY', security: AUTO };
export const WRITE = { sideEffectLevel: 'WRITE', security: AUTO };

/** The desk, with an operation that lists one MCP server, called `remote`. */
export async function remoteDesk(server, options = {}) {
  const made = await desk({
    mcpServers: {
      remote: mcpServer({ ...server, defaults: { trust: 'trusted', ...server.defaults } }),
    },
    policy: allowAll({ allowedTools: ['*'] }),
    operation: { tools: [], mcpServices: ['remote'] },
    ...options,
  });
  /** Has the model call one of the server's tools, and gives what it is told. */
  async function call(name, input = {}) {
    made.model.otherwise(({ messages }) =>
      messages.length === 1 ? { calls: [{ name: `remote_${name}`, input }] } : 'Done',
    );
    await made.ask();
    return made.model.lastResults[0];
  }
  return { ...made, call, offered: () => made.model.requests[0].tools.map(({ name }) => name) };
}
