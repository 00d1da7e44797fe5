import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import type { Principal, Runtime } from '#core';
import { peer } from '../peer.js';
import { IMPLEMENTATION } from '../protocol.js';
import { WHERE, type RouteSettings } from './options.js';
import { ServedTools } from './served-tools.js';

/** MCP over streamable HTTP, without sessions, so any replica can take any request. */
export interface Endpoint {
  /** Why a request's `Host` or `Origin` is refused, if it is. */
  refusalOf(headers: IncomingHttpHeaders): string | undefined;
  serve(
    principal: Principal,
    request: IncomingMessage,
    response: ServerResponse,
    parsedBody: unknown,
  ): Promise<void>;
}

/** Loads the SDK and finds the tools. It does not start the runtime: Nest does that last. */
export async function openEndpoint(runtime: Runtime, settings: RouteSettings): Promise<Endpoint> {
  const tools = await ServedTools.load(runtime, settings);
  const sdk = await peer(
    '@modelcontextprotocol/server',
    WHERE,
    import('@modelcontextprotocol/server'),
  );
  const node = await peer(
    '@modelcontextprotocol/node',
    WHERE,
    import('@modelcontextprotocol/node'),
  );
  const hosts = [...settings.allowedHosts];

  function serverFor(principal: Principal) {
    const server = new sdk.Server(settings.serverInfo ?? IMPLEMENTATION, {
      capabilities: { tools: {} },
    });
    server.setRequestHandler('tools/list', () => tools.list(principal));
    server.setRequestHandler('tools/call', ({ params }, { mcpReq }) =>
      tools.call(principal, params, mcpReq.signal),
    );
    return server;
  }

  return {
    refusalOf({ host, origin, ':authority': authority }) {
      if (!sdk.validateHostHeader(host ?? (authority as string | undefined), hosts).ok) {
        return 'This Host is not in allowedHosts.';
      }
      // The SDK's check would let in any scheme and port of an allowed host.
      const allowed = origin === undefined || settings.allowedOrigins.includes(origin);
      return allowed ? undefined : 'This Origin is not in allowedOrigins.';
    },

    async serve(principal, request, response, parsedBody) {
      // No changes are announced, so the SDK ends a subscription at once, and none holds up a shutdown.
      const handler = sdk.createMcpHandler(() => serverFor(principal), { logger: {} });
      await node.toNodeHandler(handler)(request, response, parsedBody);
    },
  };
}
