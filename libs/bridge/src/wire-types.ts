// The wire APIs as structural types, which the official SDKs' own types fit. No SDK is imported.

/** A JSON Schema with an object at its root. */
export type ObjectSchema = { type: 'object'; [keyword: string]: unknown };

interface FunctionDefinition {
  name: string;
  description: string;
  parameters: ObjectSchema;
  strict: boolean;
}

/** What the bridge exchanges with OpenAI Chat Completions. */
export interface ChatTypes {
  tool: { type: 'function'; function: FunctionDefinition };
  reply: { choices: readonly object[] } | AsyncIterable<{ choices: readonly object[] }>;
  turn: {
    role: 'assistant';
    content: string | null;
    tool_calls?: { id: string; type: 'function'; function: { name: string; arguments: string } }[];
  };
  result: { role: 'tool'; tool_call_id: string; content: string };
}

/** What the bridge exchanges with OpenAI Responses. */
export interface ResponsesTypes {
  tool: { type: 'function' } & FunctionDefinition;
  reply: { output: readonly object[] } | AsyncIterable<{ type: string }>;
  /** Items of other types, such as those of hosted tools, are kept as the API sent them. */
  turn:
    | { type: 'message'; role: 'assistant'; content: string }
    | { type: 'function_call'; call_id: string; name: string; arguments: string }
    | { type: 'reasoning'; id: string; summary: { type: 'summary_text'; text: string }[] };
  result: { type: 'function_call_output'; call_id: string; output: string };
}

/** What the bridge exchanges with Anthropic Messages. */
export interface AnthropicTypes {
  tool: { name: string; description: string; input_schema: ObjectSchema; strict?: boolean };
  reply: { content: readonly object[] } | AsyncIterable<{ type: string }>;
  turn: {
    role: 'assistant';
    /** Blocks of other types, such as those of server tools, are kept as the API sent them. */
    content: (
      | { type: 'text'; text: string }
      | { type: 'thinking'; thinking: string; signature: string }
      | { type: 'tool_use'; id: string; name: string; input: Record<string, unknown> }
    )[];
  };
  result: {
    role: 'user';
    content: { type: 'tool_result'; tool_use_id: string; content: string; is_error?: boolean }[];
  };
}

/** The types of each wire API, by its name. */
export interface BridgeApis {
  chat: ChatTypes;
  responses: ResponsesTypes;
  anthropic: AnthropicTypes;
}

/** A wire API that the bridge speaks. */
export type BridgeApi = keyof BridgeApis;
