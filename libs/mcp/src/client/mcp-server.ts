import { type ToolSource } from '#core';
import { peer } from '../peer.js';
import { declarationsOf } from './declarations.js';
import { settingsOf, type RemoteServerOptions } from './options.js';
import { RemoteServer } from './remote-server.js';

/**
 * An MCP server for the `mcpServers` option. Its tools are registered at start-up as
 * `<server>_<tool>`, and pass the same gates as the application's own.
 */
export function mcpServer(options: RemoteServerOptions): ToolSource {
  const servers: RemoteServer[] = [];
  return {
    async load(name) {
      const server = new RemoteServer(name, settingsOf(name, options));
      servers.push(server);
      const sdk = import('@modelcontextprotocol/client');
      await peer('@modelcontextprotocol/client', `mcpServers.${name}`, sdk);
      return declarationsOf(server, await server.listing(), options);
    },
    async close() {
      await Promise.all(servers.splice(0).map((server) => server.close()));
    },
  };
}
