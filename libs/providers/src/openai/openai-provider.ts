import { OpenAI } from 'openai';
import { vendorAt } from '../dialects/vendors.js';
import { clientConnection, type CreatingResource } from '../sdk/client-connection.js';
import { ownConnection } from '../sdk/connection.js';
import {
  checkClientOptions,
  misconfigured,
  resolveEndpoint,
  type SdkProviderOptions,
  type Vendor,
} from '../sdk/options.js';
import { SdkProvider, type SdkBinding } from '../sdk/sdk-provider.js';
import { chatApi, responsesApi } from '../wire/apis.js';

/** The part of an `OpenAI` or `AzureOpenAI` client that is used. */
export interface OpenAiClient {
  readonly baseURL: string;
  readonly chat: { readonly completions: CreatingResource };
  readonly responses: CreatingResource;
}

/** Options of {@link OpenAiProvider}. */
export interface OpenAiProviderOptions extends SdkProviderOptions<OpenAiClient> {
  /** `'responses'` by default for OpenAI itself, and `'chat'` for any other address. */
  readonly api?: 'responses' | 'chat';
}

const OPENAI: Vendor = {
  provider: 'OpenAiProvider',
  baseURL: 'https://api.openai.com/v1',
  host: /(^|\.)api\.openai\.com$/,
  baseUrlVariable: 'OPENAI_BASE_URL',
  keyVariables: ['OPENAI_API_KEY'],
};

const APIS = {
  responses: { api: responsesApi, path: '/responses' },
  chat: { api: chatApi, path: '/chat/completions' },
};

/** Keeps a client from taking these from the environment. */
const NO_ACCOUNT = { organization: null, project: null, adminAPIKey: null };

function chooseApi(options: OpenAiProviderOptions, baseURL: string) {
  const { hostname } = new URL(baseURL);
  const official = OPENAI.host.test(hostname);
  const name = options.api ?? (official ? 'responses' : 'chat');
  if (!Object.hasOwn(APIS, name)) {
    throw misconfigured(OPENAI.provider, 'api is not known.', "Use 'responses' or 'chat'.");
  }
  return { ...APIS[name], vendor: vendorAt(baseURL) };
}

function bind(options: OpenAiProviderOptions): SdkBinding {
  const { client } = options;
  if (client) {
    checkClientOptions(options, OPENAI);
    const { api, vendor } = chooseApi(options, client.baseURL);
    const resource = api === chatApi ? client.chat.completions : client.responses;
    return { api, vendor, connection: clientConnection(resource) };
  }
  const endpoint = resolveEndpoint(options, OPENAI);
  const { api, vendor, path } = chooseApi(options, endpoint.baseURL);
  const connection = ownConnection(
    endpoint,
    path,
    options.fetch,
    (settings) => new OpenAI(endpoint.ambient ? settings : { ...settings, ...NO_ACCOUNT }),
  );
  return { api, vendor, connection };
}

/** OpenAI's Responses and Chat Completions APIs, and any server that is compatible with either. */
export class OpenAiProvider extends SdkProvider {
  constructor(options: OpenAiProviderOptions = {}) {
    super(options, bind(options));
  }
}
