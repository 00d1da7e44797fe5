import { ConfigurationException, type ProviderResidency, type Caller } from '#core';

/** What the OpenAI and Anthropic providers have in common. */
export interface SdkProviderOptions<Client> {
  /**
   * By default the vendor's environment variable, which is never sent to a `baseURL`. A function is
   * asked before each request, also at a resume and in recovery, and what it gives is never stored.
   */
  readonly apiKey?: string | ((caller: Caller) => string | Promise<string>);
  /** The address of a compatible server. Without an `apiKey`, requests to it carry no key. */
  readonly baseURL?: string;
  /** Sent with every request. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Replaces the built-in HTTP transport. */
  readonly fetch?: typeof fetch;
  /** A ready SDK client, in place of the four options above. Its own retries are not used. */
  readonly client?: Client;
  /** Whether to send an answer's schema as the API's output format, or in the prompt. */
  readonly structuredOutput?: 'native' | 'prompt';
  /** Where this provider processes data. */
  readonly residency?: ProviderResidency;
}

/** How a vendor's own service is found. */
export interface Vendor {
  readonly provider: string;
  readonly baseURL: string;
  /** Matches the hosts that may be sent what the environment holds. */
  readonly host: RegExp;
  readonly baseUrlVariable: string;
  readonly keyVariables: readonly string[];
}

/** Where requests go, and with what. */
export interface Endpoint {
  readonly baseURL: string;
  readonly apiKey: SdkProviderOptions<unknown>['apiKey'];
  /** Whether the environment's organisation, project and headers apply. */
  readonly ambient: boolean;
  /** The service needs a key and there is none. This says how to give one. */
  readonly missingKey?: string;
  /** Null removes a header. */
  readonly headers: Record<string, string | null>;
}

export function misconfigured(where: string, problem: string, remedy: string) {
  return new ConfigurationException([{ where, problem, remedy }]);
}

const fromEnvironment = (name: string) => process.env[name]?.trim() || undefined;

/** Refuses options that a ready client would silently override. */
export function checkClientOptions(options: SdkProviderOptions<unknown>, vendor: Vendor): void {
  const names = ['apiKey', 'baseURL', 'headers', 'fetch'] as const;
  const unused = names.filter((name) => options[name] !== undefined).join(', ');
  if (unused) {
    const problem = `A ready client was given together with ${unused}.`;
    throw misconfigured(vendor.provider, problem, 'Configure the client itself.');
  }
}

export function resolveEndpoint(options: SdkProviderOptions<unknown>, vendor: Vendor): Endpoint {
  const baseURL = options.baseURL ?? fromEnvironment(vendor.baseUrlVariable) ?? vendor.baseURL;
  const url = URL.canParse(baseURL) ? new URL(baseURL) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    const remedy = 'Give an address such as http://localhost:8000/v1, and credentials separately.';
    throw misconfigured(vendor.provider, 'baseURL is not a plain http or https URL.', remedy);
  }
  const official = url.protocol === 'https:' && vendor.host.test(url.hostname);
  // An address and a key that both come from the environment belong together.
  const ambient = official || options.baseURL === undefined;
  const given = typeof options.apiKey === 'string' ? options.apiKey.trim() : options.apiKey;
  const apiKey =
    given ?? (ambient ? vendor.keyVariables.map(fromEnvironment).find(Boolean) : undefined);
  const missingKey =
    !apiKey && official ? `Pass apiKey, or set ${vendor.keyVariables[0]}.` : undefined;
  if (typeof apiKey === 'string' && /[^ -~]/.test(apiKey)) {
    const problem = 'The API key has a line break or a character that is not ASCII.';
    throw misconfigured(vendor.provider, problem, 'Copy it again.');
  }
  const headers = { ...(!apiKey && { authorization: null }), ...options.headers };
  return { baseURL, apiKey: apiKey || undefined, ambient, headers, missingKey };
}
