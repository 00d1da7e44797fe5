import {
  ConfigurationException,
  MAX_TIMER_MS,
  optionCheck,
  type MaybePromise,
  type ToolOptions,
  type ToolSecurityMetadata,
} from '#core';
import { isHttpUrl } from '../protocol.js';

/** What the application says about a remote tool. The server's own hints count for nothing. */
export interface RemoteToolOptions extends Partial<ToolOptions<Record<string, unknown>>> {
  /** Without it, the tool is refused like any other that has no metadata. */
  readonly security?: ToolSecurityMetadata;
  /**
   * Says whether an error from a write means that nothing happened. By default none does, since a
   * handler can fail after doing its work, and the run waits until the write is settled.
   */
  isRefusal?(this: void, errorText: string): boolean;
}

interface SharedServerOptions {
  /** The only tools to take, by their names on the server. Without it, all of them are taken. */
  readonly tools?: Readonly<Record<string, RemoteToolOptions>>;
  /** Applies to each tool that is taken, beneath its entry in `tools`. */
  readonly defaults?: RemoteToolOptions;
  /** How long connecting, and listing the tools, may each take: 15,000. */
  readonly connectTimeoutMs?: number;
  /** How long a listing is trusted, unless the server reconnects or announces a change: 5,000. */
  readonly recheckMs?: number;
}

/** A server that runs as a child process. */
export interface StdioServerOptions extends SharedServerOptions {
  /** Started without a shell. */
  readonly command: string;
  readonly args?: readonly string[];
  /** Added to the few variables that every child gets, such as `PATH` and `HOME`. */
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** It is discarded by default, since it may quote arguments. */
  readonly stderr?: 'ignore' | 'inherit';
  readonly url?: never;
}

/** A server that speaks streamable HTTP. */
export interface HttpServerOptions extends SharedServerOptions {
  readonly url: string | URL;
  readonly headers?: Readonly<Record<string, string>>;
  /** Gives the bearer token for each request. */
  token?(this: void): MaybePromise<string>;
  readonly command?: never;
}

/** The options of `mcpServer`. */
export type RemoteServerOptions = StdioServerOptions | HttpServerOptions;

/** The options with their defaults filled in. */
export type ServerSettings = RemoteServerOptions & { connectTimeoutMs: number; recheckMs: number };

// Each tool's options are checked when it is registered.
const unknownIn = optionCheck<RemoteServerOptions>({
  tools: true,
  defaults: true,
  connectTimeoutMs: true,
  recheckMs: true,
  command: true,
  args: true,
  env: true,
  cwd: true,
  stderr: true,
  url: true,
  headers: true,
  token: true,
});

export function settingsOf(name: string, options: RemoteServerOptions): ServerSettings {
  const { command, url, tools, connectTimeoutMs = 15_000, recheckMs = 5000 } = options;
  const problems = unknownIn(options).map(({ problem, remedy }): [string, string] => [
    problem,
    remedy,
  ]);
  if (!command === !url) problems.push(['It needs a command or a url.', 'Give one, not both.']);
  else if (url && !isHttpUrl(url)) {
    problems.push(['Its url is not valid.', 'Give an http(s) URL, with credentials in headers.']);
  }
  if (Array.isArray(tools)) {
    problems.push(['tools is a list.', 'Write { name: { security, sideEffectLevel } }.']);
  }
  for (const [option, value, min] of [
    ['connectTimeoutMs', connectTimeoutMs, 1],
    ['recheckMs', recheckMs, 0],
  ] as const) {
    if (!Number.isInteger(value) || value < min || value > MAX_TIMER_MS) {
      problems.push([
        `${option} is not valid.`,
        `Give a whole number from ${min} to ${MAX_TIMER_MS}.`,
      ]);
    }
  }
  if (problems.length === 0) return { ...options, connectTimeoutMs, recheckMs };
  const where = `mcpServers.${name}`;
  throw new ConfigurationException(
    problems.map(([problem, remedy]) => ({ where, problem, remedy })),
  );
}
