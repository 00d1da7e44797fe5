// Decodes requests and enforces each API's rules. It shares no code with the adapters.

export type WireApiName = 'chat' | 'responses' | 'anthropic';

export type WireMessage =
  | { role: 'user'; text: string; attachments: number }
  | { role: 'assistant'; text: string; calls: { id: string; name: string; arguments: string }[] }
  | { role: 'tool'; results: { callId: string; content: string; isError?: boolean }[] };

/** A request in terms that are the same for all three APIs. */
export interface WireView {
  system: string;
  messages: WireMessage[];
  tools: { name: string; description: string; parameters: object; strict: boolean }[];
  toolChoice?: string | { tool: string };
  /** The schema of a native output format. */
  outputSchema?: object;
  maxTokens?: number;
}

/** The request breaks a rule for which the real service answers 400. */
export class RuleViolation extends Error {}

function demand(condition, rule: string) {
  if (!condition) throw new RuleViolation(rule);
}

const textOf = (content) =>
  typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('');

const userMessage = (content): WireMessage => ({
  role: 'user',
  text: textOf(content),
  attachments: Array.isArray(content) ? content.filter((part) => !('text' in part)).length : 0,
});

function addResult(messages, result) {
  if (messages.at(-1)?.role !== 'tool') messages.push({ role: 'tool', results: [] });
  messages.at(-1).results.push(result);
}

function chat(body): WireView {
  const messages: WireMessage[] = [];
  let system = '';
  for (const message of body.messages) {
    if (message.role === 'system' || message.role === 'developer')
      system += textOf(message.content);
    else if (message.role === 'user') messages.push(userMessage(message.content));
    else if (message.role === 'tool') {
      demand(message.content != null, 'tool content is null');
      addResult(messages, { callId: message.tool_call_id, content: textOf(message.content) });
    } else {
      demand(message.role === 'assistant', 'unknown role');
      demand(message.tool_calls?.length !== 0, 'tool_calls is empty');
      demand(message.content != null || message.tool_calls, 'assistant message is empty');
      const calls = (message.tool_calls ?? []).map((call) => ({ id: call.id, ...call.function }));
      for (const call of calls)
        demand(call.id?.length <= 40 || !body.model.startsWith('gpt-'), 'call id is too long');
      messages.push({ role: 'assistant', text: textOf(message.content), calls });
    }
  }
  demand(body.tools?.length !== 0, 'tools is empty');
  demand(!(body.tools?.length > 128), 'more than 128 tools');
  demand(body.stream || !body.stream_options, 'stream_options without stream');
  return {
    system,
    messages,
    tools: (body.tools ?? []).map((tool) => ({ strict: false, ...tool.function })),
    toolChoice: body.tool_choice?.function
      ? { tool: body.tool_choice.function.name }
      : body.tool_choice,
    outputSchema: body.response_format?.json_schema?.schema,
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
  };
}

function responses(body): WireView {
  const messages: WireMessage[] = [];
  const input =
    typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input;
  const reasoning = new Set<string>();
  const assistant = () => {
    const last = messages.at(-1);
    if (last?.role === 'assistant') return last;
    const added = { role: 'assistant' as const, text: '', calls: [] };
    messages.push(added);
    return added;
  };
  input.forEach((item, i) => {
    // This server's item ids name the reasoning item that they follow.
    const after = /_after_(rs_\d+)$/.exec(item.id ?? '')?.[1];
    demand(!after || reasoning.has(after), 'item was provided without its reasoning item');
    if (item.type === 'reasoning') {
      const next = input[i + 1];
      demand(
        next?.role === 'assistant' || ['function_call', 'reasoning'].includes(next?.type),
        'reasoning was provided without its following item',
      );
      demand(
        body.store !== false || item.encrypted_content || item.content?.length,
        'reasoning item is not stored',
      );
      reasoning.add(item.id);
    } else if (item.type === 'function_call') {
      demand(item.call_id?.length <= 64, 'call id is too long');
      assistant().calls.push({ id: item.call_id, name: item.name, arguments: item.arguments });
    } else if (item.type === 'function_call_output') {
      demand(item.output != null, 'output is null');
      addResult(messages, { callId: item.call_id, content: textOf(item.output) });
    } else if (item.role === 'assistant') assistant().text += textOf(item.content);
    else {
      demand(item.role === 'user', 'unknown item');
      messages.push(userMessage(item.content));
    }
  });
  return {
    system: body.instructions ?? '',
    messages,
    tools: (body.tools ?? []).map(({ type: _type, ...tool }) => ({ strict: true, ...tool })),
    toolChoice: body.tool_choice?.name ? { tool: body.tool_choice.name } : body.tool_choice,
    outputSchema: body.text?.format?.schema,
    maxTokens: body.max_output_tokens,
  };
}

const BLOCK_FIELDS = {
  text: ['text', 'citations'],
  image: ['source'],
  document: ['source', 'title'],
  thinking: ['thinking', 'signature'],
  redacted_thinking: ['data'],
  tool_use: ['id', 'name', 'input', 'caller'],
  tool_result: ['tool_use_id', 'content', 'is_error'],
};

function checkBlock({ type, cache_control: _cache, ...block }) {
  demand(type in BLOCK_FIELDS, 'unknown block type');
  for (const name of Object.keys(block)) demand(BLOCK_FIELDS[type].includes(name), `extra ${name}`);
  if (type === 'text') demand(block.text.trim(), 'text block is blank');
  if (type === 'thinking') demand(block.signature, 'thinking has no signature');
  if (type === 'tool_result') demand(!block.is_error || textOf(block.content), 'error is empty');
  if (type === 'tool_use') {
    demand(/^[\w-]+$/.test(block.id), 'call id has illegal characters');
    demand(block.input?.constructor?.name === 'Object', 'input is not an object');
  }
}

function anthropic(body): WireView {
  demand(Number.isInteger(body.max_tokens), 'max_tokens is required');
  for (const name of ['temperature', 'top_p', 'top_k', 'store']) demand(!(name in body), name);
  const messages: WireMessage[] = [];
  const ids = new Set();
  for (const { role, content } of body.messages) {
    const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
    demand(blocks.length > 0, 'message is empty');
    blocks.forEach(checkBlock);
    if (role === 'assistant') {
      demand(!blocks.at(-1).type.endsWith('thinking'), 'message ends in thinking');
      const calls = blocks
        .filter((block) => block.type === 'tool_use')
        .map(({ id, name, input }) => ({ id, name, arguments: JSON.stringify(input) }));
      for (const { id } of calls) demand(!ids.has(id) && ids.add(id), 'call ids must be unique');
      messages.push({ role, text: textOf(blocks), calls });
      continue;
    }
    demand(role === 'user', 'unknown role');
    const count = blocks.filter((block) => block.type === 'tool_result').length;
    const results = blocks.slice(0, count).map((block) => {
      demand(block.type === 'tool_result', 'results must come first');
      const isError = block.is_error ?? false;
      return { callId: block.tool_use_id, content: textOf(block.content), isError };
    });
    if (count > 0) messages.push({ role: 'tool', results });
    if (count < blocks.length) messages.push(userMessage(blocks.slice(count)));
  }
  const tools = (body.tools ?? []).map(({ name, description, input_schema, strict = false }) => {
    demand(!['oneOf', 'anyOf', 'allOf'].some((key) => key in input_schema), 'union at the root');
    return { name, description, parameters: input_schema, strict };
  });
  demand(tools.filter((tool) => tool.strict).length <= 20, 'more than 20 strict tools');
  const outputSchema = body.output_config?.format?.schema;
  demand(!JSON.stringify(outputSchema ?? {}).includes('"oneOf":['), 'oneOf in the output schema');
  const choice = body.tool_choice;
  return {
    system: textOf(body.system),
    messages,
    tools,
    toolChoice: choice?.name ? { tool: choice.name } : choice?.type.replace('any', 'required'),
    outputSchema,
    maxTokens: body.max_tokens,
  };
}

function checkPairing(messages: WireMessage[]) {
  messages.forEach((message, i) => {
    if (message.role === 'tool') {
      const before = messages[i - 1];
      demand(before?.role === 'assistant' && before.calls.length > 0, 'result without a call');
    }
    if (message.role !== 'assistant' || message.calls.length === 0) return;
    for (const call of message.calls) {
      demand(call.id && typeof call.arguments === 'string', 'call is malformed');
      demand(/^[\w-]+$/.test(call.name), 'call name has illegal characters');
    }
    const next = messages[i + 1];
    const answered = next?.role === 'tool' ? next.results.map((result) => result.callId) : [];
    const asked = message.calls.map((call) => call.id);
    demand(String(asked.sort()) === String(answered.sort()), 'each call needs exactly one result');
  });
}

function checkStrict(schema, api: WireApiName) {
  if (typeof schema !== 'object' || schema === null) return;
  if (schema.type === 'object') {
    demand(schema.additionalProperties === false, 'strict needs additionalProperties: false');
    const optional = Object.keys(schema.properties ?? {}).some(
      (key) => !schema.required?.includes(key),
    );
    demand(api === 'anthropic' || !optional, 'strict needs every property required');
  }
  for (const child of Object.values(schema)) checkStrict(child, api);
}

function checkUnicode(value) {
  if (typeof value === 'string') demand(value.isWellFormed(), 'lone surrogate');
  else if (typeof value === 'object' && value) Object.entries(value).flat().forEach(checkUnicode);
}

/** Throws a `RuleViolation` if the real service would refuse the request. */
export function decodeRequest(api: WireApiName, body): WireView {
  demand(typeof body.model === 'string', 'model is required');
  checkUnicode(body);
  const view = { chat, responses, anthropic }[api](body);
  demand(view.messages.length > 0, 'there are no messages');
  checkPairing(view.messages);
  const names = view.tools.map((tool) => tool.name);
  demand(new Set(names).size === names.length, 'tool names must be unique');
  for (const tool of view.tools) {
    demand(/^[\w-]{1,64}$/.test(tool.name), 'tool name is illegal');
    demand(tool.parameters['type'] === 'object', 'tool schema needs an object root');
    if (tool.strict) checkStrict(tool.parameters, api);
  }
  checkStrict(view.outputSchema, api);
  demand(
    names.length > 0 || !('tool_choice' in body || 'parallel_tool_calls' in body),
    'tool settings without tools',
  );
  if (typeof view.toolChoice === 'object')
    demand(names.includes(view.toolChoice.tool), 'no such tool');
  return view;
}
