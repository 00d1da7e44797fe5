import { optionCheck, type ConfigurationProblem } from '#core';
import { isHttpUrl } from '../protocol.js';

export const WHERE = 'McpServerModule';

/** The options of `McpServerModule.forRoot`. */
export interface McpServerModuleOptions {
  /** The only tools that are served. */
  readonly tools: readonly string[];
  /** The route, below any global prefix: `mcp`. */
  readonly path?: string;
  /** Guard classes or instances for the route. Global guards apply as well. */
  readonly guards?: readonly object[];
  /** Modules that export what those guards inject. */
  readonly imports?: readonly object[];
  /** Host names that the `Host` header may have, without ports. By default, only loopback. */
  readonly allowedHosts?: readonly string[];
  /** Origins that browsers may call from, such as `https://app.example.com`. By default, none. */
  readonly allowedOrigins?: readonly string[];
  /** Where your OAuth protected resource metadata (RFC 9728) is. Each 401 points clients to it. */
  readonly resourceMetadataUrl?: string;
  /**
   * Toolgate cannot see what a client's model has read, so it takes the calls as following untrusted
   * content. `'trusted'` says that each client answers for its own arguments.
   */
  readonly trust?: 'trusted' | 'untrusted';
  /** What clients are told about the server. */
  readonly serverInfo?: { readonly name: string; readonly version: string };
}

/** The options with their defaults filled in. */
export type RouteSettings = McpServerModuleOptions &
  Required<Pick<McpServerModuleOptions, 'allowedHosts' | 'allowedOrigins'>>;

export function settingsOf(options: McpServerModuleOptions): RouteSettings {
  const { allowedHosts = ['localhost', '127.0.0.1', '[::1]'], allowedOrigins = [] } = options;
  return {
    ...options,
    allowedHosts: allowedHosts.map((host) => host.toLowerCase()),
    allowedOrigins: allowedOrigins.map((origin) => origin.toLowerCase().replace(/\/$/, '')),
  };
}

const urlOf = (text: string) => (URL.canParse(text) ? new URL(text) : undefined);

const unknownIn = optionCheck<McpServerModuleOptions>(
  {
    tools: true,
    path: true,
    guards: true,
    imports: true,
    allowedHosts: true,
    allowedOrigins: true,
    resourceMetadataUrl: true,
    trust: true,
    serverInfo: true,
  },
  { repeatWindowMs: "Move it to ToolgateModule's options." },
);

export function problemsOf(settings: RouteSettings, identifiesCallers: boolean) {
  const problems: ConfigurationProblem[] = [];
  const add = (problem: string, remedy: string) => problems.push({ where: WHERE, problem, remedy });
  for (const { problem, remedy } of unknownIn(settings)) add(problem, remedy);
  if (!identifiesCallers) {
    add(
      'It would serve tools to anyone.',
      "Authenticate the route with a guard, and set ToolgateModule's principal option.",
    );
  }
  if (!Array.isArray(settings.tools) || settings.tools.length === 0) {
    add('It serves no tools.', 'List them by name in tools.');
  }
  for (const host of settings.allowedHosts) {
    if (host.includes('*') || urlOf(`http://${host}`)?.hostname !== host) {
      add(`"${host}" in allowedHosts is not a host name.`, 'Write api.example.com, with no port.');
    }
  }
  for (const origin of settings.allowedOrigins) {
    const url = urlOf(origin);
    if (origin.includes('*') || !url || `${url.protocol}//${url.host}` !== origin) {
      add(`"${origin}" in allowedOrigins is not an origin.`, 'Write https://app.example.com.');
    }
  }
  const { resourceMetadataUrl, trust = 'untrusted' } = settings;
  if (trust !== 'trusted' && trust !== 'untrusted')
    add('trust is not valid.', "Write 'trusted' or 'untrusted'.");
  if (resourceMetadataUrl !== undefined && !isHttpUrl(resourceMetadataUrl)) {
    add('resourceMetadataUrl is not valid.', 'Give a whole http(s) URL, without credentials.');
  }
  return problems;
}
