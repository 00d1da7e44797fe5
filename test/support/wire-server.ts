import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { encodeReply, frame, type ScriptedReply } from './wire-server-replies.js';
import { decodeRequest, type WireApiName, type WireView } from './wire-server-requests.js';

export type { ScriptedReply } from './wire-server-replies.js';
export type { WireApiName, WireMessage } from './wire-server-requests.js';

export const WIRE_APIS: WireApiName[] = ['responses', 'chat', 'anthropic'];

/** A request that the server accepted. */
export interface WireRequest extends WireView {
  api: WireApiName;
  model: string;
  stream: boolean;
  headers: IncomingHttpHeaders;
  /** The body as text, and parsed. */
  raw: string;
  body: ReturnType<typeof JSON.parse>;
  /** Resolves when the response has ended or the client has gone. */
  closed: Promise<unknown>;
}

/** What to do about one request. A string is a reply with that text. */
export type WireReply =
  | string
  /** `cut` ends a stream, or stalls it, just before its terminal event. */
  | (ScriptedReply & { cut?: 'end' | 'reset' | 'hang' })
  /** An HTTP failure, or any exact JSON body. */
  | { status: number; headers?: Record<string, string>; body?: unknown }
  /** A stream of exactly these events. */
  | { events: unknown[] }
  | { hang: true }
  | { respond(response: ServerResponse): unknown };

export type WireHandler = (request: WireRequest) => WireReply | Promise<WireReply>;

const API_BY_PATH: [RegExp, WireApiName][] = [
  [/\/chat\/completions(\?|$)/, 'chat'],
  [/\/responses(\?|$)/, 'responses'],
  [/\/v1\/messages(\?|$)/, 'anthropic'],
];

/** The model id that tests use with each API. */
export const WIRE_MODELS = {
  responses: 'gpt-5.5',
  chat: 'gpt-5.5',
  anthropic: 'claude-sonnet-5-5',
};

/** A loopback model service that speaks all three wire APIs and enforces their rules. */
export class WireServer {
  readonly requests: WireRequest[] = [];
  /** Why each refused request got its 400. */
  readonly violations: string[] = [];
  /** Answers when the queue is empty. */
  handler?: WireHandler;
  connections = 0;

  private readonly queue: WireReply[] = [];
  private readonly providers: { close(): Promise<void> }[] = [];
  private serial = 0;
  private readonly server = createServer((request, response) => {
    this.serve(request, response).catch((error) => {
      this.violations.push(error.message);
      const body = { error: { type: 'invalid_request_error', message: error.message } };
      sendJson(response, 400, body);
    });
  }).on('connection', () => this.connections++);

  static async start(handler?: WireHandler): Promise<WireServer> {
    const wire = new WireServer();
    wire.handler = handler;
    await once(wire.server.listen(0, '127.0.0.1'), 'listening');
    return wire;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Queues replies, one for each request. */
  reply(...replies: WireReply[]): this {
    this.queue.push(...replies);
    return this;
  }

  /** A real provider that talks to this server, and closes with it. */
  provider(api: WireApiName, options: object = {}) {
    const provider = wireProvider(api, this.url, options);
    this.providers.push(provider);
    return provider;
  }

  /** Forgets the queue, the handler and what was received. */
  reset(): void {
    this.queue.length = this.requests.length = this.violations.length = this.connections = 0;
    this.handler = undefined;
  }

  async close(): Promise<void> {
    await Promise.all(this.providers.map((provider) => provider.close()));
    this.server.closeAllConnections();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const closed = new Promise((resolve) => response.on('close', resolve));
    const raw = await text(incoming);
    const api = API_BY_PATH.find(([path]) => path.test(incoming.url))?.[1];
    if (!api) return sendJson(response, 404, { error: { message: 'No such path' } });
    const body = JSON.parse(raw);
    const { headers } = incoming;
    const facts = { api, model: body.model, stream: body.stream === true, headers, raw, body };
    const request = { ...decodeRequest(api, body), ...facts, closed };
    this.requests.push(request);

    const scripted = this.queue.shift() ?? (await this.handler?.(request));
    if (scripted === undefined) throw new Error('no reply is scripted for this request');
    const reply = typeof scripted === 'string' ? { text: scripted } : scripted;
    if ('hang' in reply) return;
    if ('respond' in reply) return reply.respond(response);
    if ('events' in reply) return startStream(response, reply.events).end();
    if ('status' in reply) {
      const failure = { error: { message: `Scripted HTTP ${reply.status}` } };
      return sendJson(response, reply.status, reply.body ?? failure, reply.headers);
    }
    const { whole, events } = encodeReply(api, reply, ++this.serial);
    if (!request.stream) return sendJson(response, 200, whole);
    if (!reply.cut) return startStream(response, events).end();
    startStream(response, events.slice(0, api === 'chat' ? -3 : -1));
    if (reply.cut === 'end') response.end();
    if (reply.cut === 'reset') response.write('\n', () => response.destroy());
  }
}

/** A real provider for the wire server at `url`, which may be in another process. */
export function wireProvider(api: WireApiName, url: string, options: object = {}) {
  return api === 'anthropic'
    ? new AnthropicProvider({ baseURL: url, apiKey: 'test-key', ...options })
    : new OpenAiProvider({ baseURL: `${url}/v1`, apiKey: 'test-key', api, ...options });
}

function sendJson(response: ServerResponse, status: number, body: unknown, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify(body));
}

function startStream(response: ServerResponse, events: unknown[]) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (const event of events) response.write(frame(event));
  return response;
}
