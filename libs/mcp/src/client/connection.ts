import type {
  CallToolRequestOptions,
  CallToolResult,
  Client,
  StandardSchemaV1,
  StreamableHTTPClientTransport,
  Tool,
} from '@modelcontextprotocol/client';
import { TIMED_OUT, within } from '#core';
import { IMPLEMENTATION } from '../protocol.js';
import { isErrorAnswer, NotSent, UNSUPPORTED_PROTOCOL_VERSION } from './failures.js';
import type { ServerSettings } from './options.js';
import { transportFor } from './transports.js';

const MAX_PAGES = 1000;
const GOODBYE_MS = 1000;
/** Node's own limit on silence. A shorter one would keep ending the stream of notifications. */
const USUAL_WAIT_MS = 300_000;

/** The SDK's own check would refuse a whole listing for one malformed tool, wanted or not. */
const PAGE: StandardSchemaV1<unknown, { tools: Tool[]; nextCursor?: string | null }> = {
  '~standard': {
    version: 1,
    vendor: 'toolgate',
    validate: (value) =>
      Array.isArray((value as { tools?: unknown } | null)?.tools)
        ? { value: value as { tools: Tool[] } }
        : { issues: [{ message: 'It has no tools.' }] },
  },
};

/** One session with a server. */
export class Connection {
  private requests = 0;
  private retired = false;
  private closing?: Promise<void>;

  private constructor(
    private readonly client: Client,
    private readonly overHttp: boolean,
    private readonly waits: { longest: number },
  ) {}

  /** `onChange` is called when the server announces other tools, and when the session ends. */
  static async open(settings: ServerSettings, onChange: () => void): Promise<Connection> {
    const { Client } = await import('@modelcontextprotocol/client');
    const connect = async (mode: 'legacy' | 'auto') => {
      const client = new Client(IMPLEMENTATION, {
        versionNegotiation: { mode },
        // Fulfilling a request for input would send a write a second time.
        inputRequired: { autoFulfill: false },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onChange } },
        // Its diagnostics quote the server.
        logger: {},
      });
      client.onclose = onChange;
      try {
        const timeout = settings.connectTimeoutMs;
        const waits = { longest: Math.max(timeout, USUAL_WAIT_MS) };
        const transport = await transportFor(settings, () => waits.longest);
        // The SDK's timeout covers each request of the handshake, but not its notification.
        const connecting = client.connect(transport, { timeout });
        if ((await within(timeout, connecting)) === TIMED_OUT) {
          throw Object.assign(new Error('The handshake did not end.'), { code: 'ETIMEDOUT' });
        }
        return new Connection(client, Boolean(settings.url), waits);
      } catch (error) {
        await client.close();
        throw error;
      }
    };
    if (settings.url) return connect('auto');
    // Negotiating over stdio starts the server twice, so it is kept for those that insist.
    return connect('legacy').catch((error: unknown) => {
      if (isErrorAnswer(error) && error.code === UNSUPPORTED_PROTOCOL_VERSION)
        return connect('auto');
      throw error;
    });
  }

  get hasEnded(): boolean {
    return this.client.transport === undefined;
  }

  get isUsable(): boolean {
    return !this.retired && !this.hasEnded;
  }

  /** Whether calls repeat marked fields in headers, as they do over HTTP from 2026-07-28. */
  get mirrorsFields(): boolean {
    return this.overHttp && this.client.getProtocolEra() === 'modern';
  }

  /** Every tool, by name. Gives nothing if the pages do not end. */
  list(timeout: number): Promise<Map<string, Tool> | undefined> {
    return this.use(async () => {
      const tools = new Map<string, Tool>();
      const deadline = Date.now() + timeout;
      let cursor: string | null | undefined;
      for (let pages = 0; pages < MAX_PAGES; pages++) {
        const page = await this.client.request({ method: 'tools/list', params: { cursor } }, PAGE, {
          timeout: Math.max(1, deadline - Date.now()),
        });
        for (const tool of page.tools)
          if (typeof tool?.name === 'string') tools.set(tool.name, tool);
        // An empty cursor is a cursor.
        if (page.nextCursor == null) return tools;
        if (page.nextCursor === cursor) break;
        cursor = page.nextCursor;
      }
      return undefined;
    });
  }

  call(
    params: Parameters<Client['callTool']>[0],
    options: CallToolRequestOptions & { timeout: number },
  ): Promise<CallToolResult> {
    this.waits.longest = Math.max(this.waits.longest, options.timeout);
    return this.use(() => this.client.callTool(params, options));
  }

  /** Takes no more requests, and closes once those under way have ended: one may be a write. */
  retire(): void {
    this.retired = true;
    if (this.requests === 0) void this.close();
  }

  close(): Promise<void> {
    this.retired = true;
    const transport = this.client.transport as Partial<StreamableHTTPClientTransport> | undefined;
    // A server that has gone cannot be told, and needs no telling.
    const goodbye = async () => within(GOODBYE_MS, transport?.terminateSession?.());
    return (this.closing ??= goodbye()
      .catch(() => undefined)
      .then(() => this.client.close()));
  }

  private async use<T>(request: () => Promise<T>): Promise<T> {
    if (!this.isUsable) throw new NotSent('The connection has closed.');
    this.requests++;
    try {
      return await request();
    } finally {
      if (--this.requests === 0 && this.retired) void this.close();
    }
  }
}
