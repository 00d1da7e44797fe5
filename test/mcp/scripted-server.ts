// A session-based MCP server on loopback, written by hand so that it can misbehave.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

export const tool = (name, more = {}) => ({
  name,
  description: `The ${name} tool`,
  inputSchema: { type: 'object', properties: { id: { type: 'string' } } },
  ...more,
});
export const says = (text, more = {}) => ({ content: [{ type: 'text', text }], ...more });

const frame = (message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`;

export class ScriptedServer {
  tools = [tool('get'), tool('pay')];
  /** Gives a result, or `{ error }`; or nothing, having dealt with the response itself. */
  onCall = (_params, _response, _id) => says('ok');
  onList = (_cursor) => ({ tools: this.tools });
  readonly calls = [];
  readonly sessions = new Set();
  readonly listeners = new Set();
  /** Whether it speaks 2026-07-28, which has no sessions. */
  modern = false;
  listings = 0;
  headers;
  port = 0;

  private readonly http = createServer((request, response) => void this.serve(request, response));

  get url() {
    return `http://127.0.0.1:${this.port}/mcp`;
  }

  async start() {
    await once(this.http.listen(this.port, '127.0.0.1'), 'listening');
    this.port = this.http.address().port;
    return this;
  }

  async stop() {
    this.sessions.clear();
    this.http.closeAllConnections();
    await new Promise((resolve) => this.http.close(resolve));
  }

  announceChange() {
    for (const each of this.listeners)
      each.write(frame({ method: 'notifications/tools/list_changed' }));
  }

  private async serve(request, response) {
    this.headers = request.headers;
    // Without kept-alive sockets, a request to a stopped server is always refused outright.
    response.setHeader('connection', 'close');
    const session = request.headers['mcp-session-id'];
    if (session && !this.sessions.has(session)) return response.writeHead(404).end();
    if (request.method === 'DELETE') return (this.sessions.delete(session), response.end());
    if (request.method === 'GET') {
      response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      this.listeners.add(response.on('close', () => this.listeners.delete(response)));
      return;
    }
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const answer = await this.answer(method, params, response, id);
    if (!answer) return;
    if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
    const result = this.modern
      ? { resultType: 'complete', ttlMs: 0, cacheScope: 'private', ...answer }
      : answer;
    response.end(frame(answer.error ? { id, ...answer } : { id, result }));
  }

  private async answer(method, params, response, id) {
    if (method === 'tools/list') return (this.listings++, this.onList(params?.cursor));
    if (method === 'tools/call')
      return (this.calls.push(params), this.onCall(params, response, id));
    if (method === 'server/discover' && this.modern) {
      return { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } };
    }
    if (method !== 'initialize') return { error: { code: -32601, message: 'No such method' } };
    const session = randomUUID();
    this.sessions.add(session);
    response.setHeader('mcp-session-id', session);
    return {
      protocolVersion: '2025-11-25',
      capabilities: { tools: { listChanged: true } },
      serverInfo: { name: 'scripted', version: '1' },
    };
  }
}
