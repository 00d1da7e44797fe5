import { strictBudgetProblems } from '../dialects/strict-budget.js';
import { parseAnthropicReply } from './anthropic/reply.js';
import { encodeAnthropic } from './anthropic/request.js';
import { AnthropicAccumulator } from './anthropic/stream.js';
import { parseChatReply } from './chat/reply.js';
import { encodeChat } from './chat/request.js';
import { ChatAccumulator } from './chat/stream.js';
import { parseResponsesReply } from './responses/reply.js';
import { encodeResponses } from './responses/request.js';
import { ResponsesAccumulator } from './responses/stream.js';
import { schemaProblems } from './schemas.js';
import type { WireApi } from './wire-api.js';

const MAX_CHAT_TOOLS = 128;

/** OpenAI Chat Completions, and the servers that copy it. */
export const chatApi: WireApi = {
  author: 'openai',
  optionalFields: {
    store: /\bstore\b/,
    stream_options: /stream_options/,
    format: /response_format|json_schema/,
  },
  encode: encodeChat,
  parse: parseChatReply,
  accumulate: () => new ChatAccumulator(),
  checkTools: (tools) => [
    ...schemaProblems(tools, 'openai'),
    ...(tools.length > MAX_CHAT_TOOLS
      ? [`Chat Completions takes ${MAX_CHAT_TOOLS} tools per request, not ${tools.length}.`]
      : []),
  ],
};

/** OpenAI Responses. It stores by default, so `store: false` is never left out. */
export const responsesApi: WireApi = {
  author: 'openai',
  optionalFields: { include: /\binclude\b/, format: /text\.format|json_schema/ },
  encode: encodeResponses,
  parse: parseResponsesReply,
  accumulate: () => new ResponsesAccumulator(),
  checkTools: (tools) => schemaProblems(tools, 'openai'),
};

/** Anthropic Messages. */
export const anthropicApi: WireApi = {
  author: 'anthropic',
  optionalFields: {
    // The top-level field goes first. Many hosts that refuse it take the marks on blocks.
    cache_control: /cache_control/,
    'cache marks': /cache_control/,
    format: /output_config|output.format/,
  },
  encode: encodeAnthropic,
  parse: parseAnthropicReply,
  accumulate: () => new AnthropicAccumulator(),
  checkTools: (tools) => [...schemaProblems(tools, 'anthropic'), ...strictBudgetProblems(tools)],
};
