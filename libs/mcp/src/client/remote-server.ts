import type { Tool } from '@modelcontextprotocol/client';
import { fingerprint, ToolSourceException } from '#core';
import { Connection } from './connection.js';
import { codeOf } from './failures.js';
import type { ServerSettings } from './options.js';

export const isTaskOnly = (tool: Tool) => tool.execution?.taskSupport === 'required';

/** A server's tools as they were last listed, and the connection that they were listed on. */
export class Listing {
  private readonly fingerprints = new Map<string, string>();

  constructor(
    readonly connection: Connection,
    readonly tools: ReadonlyMap<string, Tool>,
  ) {}

  /** Changes with anything that a model is shown, or that the application may have relied on. */
  fingerprintOf(name: string): string | undefined {
    const tool = this.tools.get(name);
    if (tool && !this.fingerprints.has(name)) {
      const { description, inputSchema, outputSchema, annotations } = tool;
      this.fingerprints.set(
        name,
        fingerprint([description, inputSchema, outputSchema, annotations, isTaskOnly(tool)]),
      );
    }
    return this.fingerprints.get(name);
  }
}

/** Keeps one server connected, and one recent listing that all tools and runs share. */
export class RemoteServer {
  private readonly connections = new Set<Connection>();
  private connecting?: Promise<Connection>;
  private current?: Connection;
  private latest?: { listing: Promise<Listing>; expiresAt: number };
  private closed = false;

  constructor(
    readonly name: string,
    private readonly settings: ServerSettings,
  ) {}

  /** Rejects with a `ToolSourceException`. */
  listing(): Promise<Listing> {
    if (this.latest && performance.now() < this.latest.expiresAt) return this.latest.listing;
    const latest = (this.latest = { listing: this.list(), expiresAt: Infinity });
    latest.listing.then(
      () => (latest.expiresAt = performance.now() + this.settings.recheckMs),
      () => (latest.expiresAt = 0),
    );
    return latest.listing;
  }

  /** Has the next use list the tools again, which also tests the connection. */
  distrust(): void {
    this.latest = undefined;
  }

  failure(problem: string, cause?: unknown): ToolSourceException {
    return new ToolSourceException(this.name, problem, { cause });
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.connecting?.catch(() => undefined);
    await Promise.all([...this.connections].map((connection) => connection.close()));
  }

  private async list(): Promise<Listing> {
    const isOld = this.current?.isUsable;
    const connection = await this.connect();
    let tools: Map<string, Tool> | undefined;
    try {
      tools = await connection.list(this.settings.connectTimeoutMs);
    } catch (cause) {
      connection.retire();
      // The server may have restarted since, and forgotten the session.
      if (isOld) return this.list();
      throw this.failure(`did not list its tools (${codeOf(cause)}).`, cause);
    }
    if (!tools) throw this.failure('lists its tools in pages that do not end.');
    return new Listing(connection, tools);
  }

  private async connect(): Promise<Connection> {
    if (this.closed) throw this.failure('has been closed.');
    if (this.current?.isUsable) return this.current;
    return (this.connecting ??= this.open().finally(() => (this.connecting = undefined)));
  }

  private async open(): Promise<Connection> {
    for (const old of this.connections) if (old.hasEnded) this.connections.delete(old);
    let connection: Connection | undefined;
    // What a retired connection says must not cost the current one its listing.
    const onChange = () => connection && connection === this.current && this.distrust();
    this.current = undefined;
    try {
      connection = await Connection.open(this.settings, onChange);
    } catch (cause) {
      throw this.failure(`could not be reached (${codeOf(cause)}).`, cause);
    }
    this.connections.add(connection);
    return (this.current = connection);
  }
}
