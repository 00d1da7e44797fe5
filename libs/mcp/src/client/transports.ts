import type { StreamableHTTPClientTransport, Transport } from '@modelcontextprotocol/client';
import { NotSent, STREAM_ENDED } from './failures.js';
import { httpFetch } from './http-fetch.js';
import type { HttpServerOptions, RemoteServerOptions, StdioServerOptions } from './options.js';

const INTERNAL_ERROR = -32603;

/** `longestWait` gives the longest timeout of any request so far. */
export function transportFor(
  options: RemoteServerOptions,
  longestWait: () => number,
): Promise<Transport> {
  return options.url
    ? httpTransport(options, longestWait)
    : stdioTransport(options as StdioServerOptions);
}

async function stdioTransport(options: StdioServerOptions): Promise<Transport> {
  const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
  const { command, args = [], env, cwd, stderr = 'ignore' } = options;
  return new StdioClientTransport({ command, args: [...args], env, cwd, stderr });
}

async function httpTransport(
  { url, headers, token }: HttpServerOptions,
  longestWait: () => number,
): Promise<Transport> {
  const sdk = await import('@modelcontextprotocol/client');
  const transport = new sdk.StreamableHTTPClientTransport(new URL(url), {
    fetch: httpFetch(longestWait),
    requestInit: { headers },
    authProvider: token && {
      async token() {
        try {
          return await token();
        } catch (cause) {
          throw new NotSent('token() failed.', { cause });
        }
      },
    },
  });
  failEndedStreams(transport);
  return transport;
}

/** Left alone, the SDK keeps a request whose stream has ended waiting until its timeout. */
function failEndedStreams(transport: StreamableHTTPClientTransport): void {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!('method' in message && 'id' in message)) return send(message, options);
    // The SDK ignores this for a request that has had its answer.
    const error = { code: INTERNAL_ERROR, message: 'The stream ended.', data: STREAM_ENDED };
    const fail = () => transport.onmessage?.({ jsonrpc: '2.0', id: message.id, error });
    return send(message, { onRequestStreamEnd: fail, ...options });
  };
}
