import { byText } from '../wire/json.js';
import {
  ANTHROPIC_SCHEMAS,
  GEMINI_SCHEMAS,
  OPENAI_SCHEMAS,
  PORTABLE_SCHEMAS,
  XAI_SCHEMAS,
  type SchemaRules,
} from './schema-rules.js';
import type { StrictMode } from './strict-modes.js';

/** What a vendor demands of a request, beyond the shape of the API that carries it. */
export interface Dialect {
  /** Set for the two vendors whose APIs the others copy. Their models take a native format. */
  readonly author?: StrictMode;
  readonly schemas: SchemaRules;
  /** The call ids that it takes in a turn that it may not have made itself. */
  readonly callId: RegExp;
  /** A user's turn must follow an assistant's, and the model must not have spoken last. */
  readonly alternates: boolean;
  /** It takes earlier calls and results in a request that has no tools. */
  readonly takesCallsWithoutTools: boolean;
  /** What it refuses an assistant's turn without. A turn that lacks it gets a stand-in. */
  readonly demands?: 'reasoning' | 'thought-signature';
}

/** A service, a family of models, or both. */
export interface Vendor {
  /** Its `gen_ai.provider.name`, if OpenTelemetry lists one. */
  readonly telemetryName?: string;
  readonly host?: RegExp;
  /** Matches `provider` on the models of its AI SDK package. */
  readonly aiSdk?: RegExp;
  /** Matches its models' ids in lower case, whatever a gateway puts around them. */
  readonly model?: RegExp;
  /** It passes requests on to other vendors' models, so a known model id counts for more. */
  readonly resells?: boolean;
  readonly dialect: Dialect;
}

/** For a server that nothing identifies, which may be any of the others under an alias. */
const PORTABLE: Dialect = {
  schemas: PORTABLE_SCHEMAS,
  callId: /^[\w-]{1,40}$/,
  alternates: true,
  takesCallsWithoutTools: false,
};

const OPENAI: Dialect = {
  author: 'openai',
  schemas: OPENAI_SCHEMAS,
  callId: /^[!-~]{1,40}$/,
  alternates: false,
  takesCallsWithoutTools: true,
};

const CLAUDE: Dialect = {
  author: 'anthropic',
  schemas: ANTHROPIC_SCHEMAS,
  callId: /^[\w-]{1,64}$/,
  alternates: false,
  // Any gateway may lead to Bedrock's Converse API.
  takesCallsWithoutTools: false,
};

const ANY_ID = /^[!-~]{1,128}$/;

/** The first match counts. */
const VENDORS: readonly Vendor[] = [
  {
    telemetryName: 'deepseek',
    host: /^api\.deepseek\.com$/,
    aiSdk: /^deepseek\b/,
    model: /deepseek/,
    dialect: { ...PORTABLE, demands: 'reasoning' },
  },
  {
    host: /^api\.(moonshot\.(ai|cn)|kimi\.com)$/,
    aiSdk: /^moonshot/,
    model: /kimi|moonshot/,
    // Kimi was trained on its own ids, which look like `functions.refund:0`.
    dialect: { ...PORTABLE, callId: ANY_ID, demands: 'reasoning' },
  },
  {
    telemetryName: 'mistral_ai',
    host: /\.mistral\.ai$/,
    aiSdk: /^mistral\b/,
    model: /(mi[sx]|minis|magis|codes|devs|pix|vox)tral/,
    dialect: { ...PORTABLE, callId: /^[a-zA-Z0-9]{9}$/ },
  },
  // Open models are often named after the closed model that they were tuned on.
  { model: /qwen|gemma|(?<!o)llama|distill|gguf/, dialect: PORTABLE },
  {
    telemetryName: 'openai',
    host: /(^|\.)api\.openai\.com$/,
    aiSdk: /^openai\./,
    model: /gpt-[4-9]|(^|[/.:]|(openai|azure)[-_])o\d/,
    // Its AI SDK package is also used with other servers.
    resells: true,
    dialect: OPENAI,
  },
  {
    telemetryName: 'anthropic',
    host: /^api\.anthropic\.com$/,
    aiSdk: /^anthropic\b/,
    dialect: { ...CLAUDE, takesCallsWithoutTools: true },
  },
  { model: /claude/, dialect: CLAUDE },
  {
    telemetryName: 'gcp.vertex_ai',
    host: /(^|[.-])aiplatform\.([\w.]+\.)?googleapis\.com$/,
    aiSdk: /vertex/i,
    resells: true,
    dialect: PORTABLE,
  },
  {
    telemetryName: 'gcp.gemini',
    host: /^generativelanguage\.googleapis\.com$/,
    aiSdk: /^google\b/,
    model: /gemini/,
    dialect: { ...PORTABLE, schemas: GEMINI_SCHEMAS, callId: ANY_ID, demands: 'thought-signature' },
  },
  {
    telemetryName: 'x_ai',
    host: /(^|\.)api\.x\.ai$/,
    aiSdk: /^xai\b/,
    model: /grok/,
    dialect: { ...PORTABLE, schemas: XAI_SCHEMAS },
  },
  {
    telemetryName: 'azure.ai.openai',
    host: /\.openai\.azure\.com$/,
    aiSdk: /^azure\b/,
    resells: true,
    dialect: OPENAI,
  },
  {
    telemetryName: 'azure.ai.inference',
    host: /\.(services|models)\.ai\.azure\.com$/,
    resells: true,
    dialect: PORTABLE,
  },
  {
    telemetryName: 'aws.bedrock',
    host: /^bedrock-[\w.-]+\.(amazonaws\.com|api\.aws)$/,
    aiSdk: /bedrock/,
    resells: true,
    dialect: PORTABLE,
  },
  // These two refuse a message field that they do not know, whoever made the model.
  { telemetryName: 'groq', host: /^api\.groq\.com$/, aiSdk: /^groq\b/, dialect: PORTABLE },
  { host: /^api\.cerebras\.ai$/, aiSdk: /^cerebras\b/, dialect: PORTABLE },
  {
    telemetryName: 'cohere',
    host: /^api\.cohere\.(ai|com)$/,
    aiSdk: /^cohere\b/,
    dialect: PORTABLE,
  },
  {
    telemetryName: 'perplexity',
    host: /^api\.perplexity\.ai$/,
    aiSdk: /^perplexity\b/,
    resells: true,
    dialect: PORTABLE,
  },
];

/** The vendor whose service is at this address, if it is a known one. */
export function vendorAt(baseURL: string): Vendor | undefined {
  const { hostname } = new URL(baseURL);
  return VENDORS.find(({ host }) => host?.test(hostname));
}

/** The vendor of an AI SDK model, by the model's `provider`. */
export function vendorOfAiSdk(provider: string): Vendor | undefined {
  return VENDORS.find(({ aiSdk }) => aiSdk?.test(provider));
}

const authorOf = byText((id) => VENDORS.find(({ model }) => model?.test(id.toLowerCase())));

/** How to speak to a model on this vendor's service, or on an unknown server. */
export function dialectOf(service: Vendor | undefined, model = ''): Dialect {
  if (service && !service.resells) return service.dialect;
  return (authorOf(model) ?? service)?.dialect ?? PORTABLE;
}
