import { Anthropic } from '@anthropic-ai/sdk';
import type { ModelRequest } from '#core';
import { vendorAt } from '../dialects/vendors.js';
import {
  clientConnection,
  watchingBytes,
  type CreatingResource,
} from '../sdk/client-connection.js';
import { ownConnection, type ClientSettings } from '../sdk/connection.js';
import {
  checkClientOptions,
  resolveEndpoint,
  type SdkProviderOptions,
  type Vendor,
} from '../sdk/options.js';
import { SdkProvider, type SdkBinding } from '../sdk/sdk-provider.js';
import { anthropicApi } from '../wire/apis.js';

/** The part of an `Anthropic` client that is used. */
export interface AnthropicClient {
  readonly baseURL: string;
  readonly messages: CreatingResource;
}

/** Options of {@link AnthropicProvider}. */
export type AnthropicProviderOptions = SdkProviderOptions<AnthropicClient>;

const ANTHROPIC: Vendor = {
  provider: 'AnthropicProvider',
  baseURL: 'https://api.anthropic.com',
  host: /^api\.anthropic\.com$/,
  baseUrlVariable: 'ANTHROPIC_BASE_URL',
  keyVariables: ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
};

/** A longer reply can outlast an idle connection, and the SDK refuses to wait for one. */
const MAX_UNSTREAMED_TOKENS = 21_333;

const mustStream = ({ providerOptions, maxTokens }: ModelRequest) =>
  Number(providerOptions?.max_tokens ?? maxTokens) > MAX_UNSTREAMED_TOKENS;

// The SDK's tracing would put a trace id among the headers, which every request then repeats.
const createClient = (settings: ClientSettings) =>
  new Anthropic({ ...settings, openTelemetry: false });

function connect(options: AnthropicProviderOptions) {
  const { client } = options;
  if (client) {
    checkClientOptions(options, ANTHROPIC);
    return {
      baseURL: client.baseURL,
      connection: clientConnection(client.messages, watchingBytes),
    };
  }
  const endpoint = resolveEndpoint(options, ANTHROPIC);
  const connection = ownConnection(endpoint, '/v1/messages', options.fetch, createClient);
  return { baseURL: endpoint.baseURL, connection };
}

function bind(options: AnthropicProviderOptions): SdkBinding {
  const { baseURL, connection } = connect(options);
  return { api: anthropicApi, connection, vendor: vendorAt(baseURL), mustStream };
}

/** Anthropic's Messages API. */
export class AnthropicProvider extends SdkProvider {
  constructor(options: AnthropicProviderOptions = {}) {
    super(options, bind(options));
  }
}
