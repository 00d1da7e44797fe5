// Writes a neutral reply in each API's terms. It shares no code with the adapters.
import type { WireApiName } from './wire-server-requests.js';

/** A successful reply, in terms that are the same for all three APIs. */
export interface ScriptedReply {
  /** A list is streamed piece by piece. */
  text?: string | string[];
  /** String `arguments` are sent as they are; anything else as JSON. */
  calls?: { id?: string; name: string; arguments?: unknown }[];
  /** Sent as `reasoning_content`, a reasoning item or a thinking block. */
  reasoning?: string;
  /** `paused` exists only on Anthropic. */
  stop?: 'truncated' | 'refused' | 'paused';
  /** 10 in and 5 out by default. The cached tokens are part of the input. */
  usage?: { input?: number; output?: number; cached?: number };
}

function normalise(reply: ScriptedReply, serial: number) {
  const pieces = [reply.text ?? []].flat().filter(Boolean);
  const calls = (reply.calls ?? []).map(({ id, name, arguments: args = {} }, i) => ({
    id: id ?? `call_${serial}_${i}`,
    name,
    arguments: typeof args === 'string' ? args : JSON.stringify(args),
  }));
  const usage = { input: 10, output: 5, cached: 0, ...reply.usage };
  return { ...reply, serial, pieces, text: pieces.join(''), calls, usage };
}

type Reply = ReturnType<typeof normalise>;

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

function chat({ pieces, text, calls, reasoning, stop, usage: { input, output, cached } }: Reply) {
  const finish_reason =
    { truncated: 'length', refused: 'content_filter' }[stop] ?? (calls[0] ? 'tool_calls' : 'stop');
  const usage = {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: input + output,
    prompt_tokens_details: { cached_tokens: cached },
  };
  const toolCalls = calls.map(({ id, ...call }) => ({ id, type: 'function', function: call }));
  const head = { role: 'assistant', reasoning_content: reasoning };
  const message = { ...head, content: text || null, tool_calls: calls[0] && toolCalls };
  const deltas = [
    head,
    ...pieces.map((content) => ({ content })),
    ...toolCalls.flatMap((call, index) => [
      { tool_calls: [{ index, ...call, function: { ...call.function, arguments: '' } }] },
      ...halves(call.function.arguments).map((part) => ({
        tool_calls: [{ index, function: { arguments: part } }],
      })),
    ]),
  ];
  return {
    whole: { object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage },
    events: [
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] })),
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      { choices: [], usage },
      '[DONE]',
    ],
  };
}

function responses({ serial, pieces, text, calls, reasoning, stop, usage }: Reply) {
  const suffix = reasoning ? `_after_rs_${serial}` : '';
  const output: object[] = [];
  const events: object[] = [{ type: 'response.created', response: { status: 'in_progress' } }];
  const add = (item, blank: object, type = '', deltas: string[] = []) => {
    const output_index = output.push(item) - 1;
    events.push(
      { type: 'response.output_item.added', output_index, item: { ...item, ...blank } },
      ...deltas.map((delta) => ({ type, item_id: item.id, output_index, content_index: 0, delta })),
      { type: 'response.output_item.done', output_index, item },
    );
  };
  if (reasoning) {
    const item = { type: 'reasoning', id: `rs_${serial}`, summary: [] };
    add({ ...item, encrypted_content: reasoning }, { encrypted_content: null });
  }
  if (text) {
    const item = { type: 'message', id: `msg_${serial}${suffix}`, role: 'assistant' };
    const content = [{ type: 'output_text', text, annotations: [] }];
    add(
      { ...item, status: 'completed', content },
      { content: [] },
      'response.output_text.delta',
      pieces,
    );
  }
  calls.forEach(({ id, ...call }, i) => {
    const item = { type: 'function_call', id: `fc_${serial}_${i}${suffix}`, call_id: id, ...call };
    add(item, { arguments: '' }, 'response.function_call_arguments.delta', halves(call.arguments));
  });
  const reason = { truncated: 'max_output_tokens', refused: 'content_filter' }[stop];
  const whole = {
    id: `resp_${serial}`,
    object: 'response',
    status: reason ? 'incomplete' : 'completed',
    incomplete_details: reason ? { reason } : null,
    error: null,
    output,
    usage: {
      input_tokens: usage.input,
      output_tokens: usage.output,
      input_tokens_details: { cached_tokens: usage.cached },
    },
  };
  return { whole, events: [...events, { type: `response.${whole.status}`, response: whole }] };
}

/** A whole Anthropic reply cannot hold broken JSON, so such arguments go as a string. */
function inputOf(args: string) {
  try {
    return JSON.parse(args || '{}');
  } catch {
    return args;
  }
}

function anthropic({ serial, pieces, text, calls, reasoning, stop, usage }: Reply) {
  const content: object[] = [];
  const events: object[] = [];
  const add = (block: object, blank: object, deltas: object[]) => {
    const index = content.push(block) - 1;
    events.push(
      { type: 'content_block_start', index, content_block: { ...block, ...blank } },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    );
  };
  if (reasoning) {
    const signature = `signature_${serial}`;
    add({ type: 'thinking', thinking: reasoning, signature }, { thinking: '', signature: '' }, [
      ...halves(reasoning).map((thinking) => ({ type: 'thinking_delta', thinking })),
      { type: 'signature_delta', signature },
    ]);
  }
  if (text) {
    const deltas = pieces.map((piece) => ({ type: 'text_delta', text: piece }));
    add({ type: 'text', text }, { text: '' }, deltas);
  }
  for (const { id, name, arguments: args } of calls) {
    const deltas = halves(args).map((partial_json) => ({ type: 'input_json_delta', partial_json }));
    add({ type: 'tool_use', id, name, input: inputOf(args) }, { input: {} }, deltas);
  }
  const stop_reason =
    { truncated: 'max_tokens', refused: 'refusal', paused: 'pause_turn' }[stop] ??
    (calls[0] ? 'tool_use' : 'end_turn');
  const head = { id: `msg_${serial}`, type: 'message', role: 'assistant' };
  const input = { input_tokens: usage.input - usage.cached, cache_read_input_tokens: usage.cached };
  const output = { output_tokens: usage.output };
  return {
    whole: { ...head, content, stop_reason, usage: { ...input, ...output } },
    events: [
      { type: 'message_start', message: { ...head, content: [], usage: input } },
      ...events,
      { type: 'message_delta', delta: { stop_reason }, usage: output },
      { type: 'message_stop' },
    ],
  };
}

/** The reply as one body, and as the events of a stream. */
export function encodeReply(api: WireApiName, reply: ScriptedReply, serial: number) {
  return { chat, responses, anthropic }[api](normalise(reply, serial));
}

/** One server-sent event, named after its `type` if it has one. */
export function frame(event): string {
  const data = typeof event === 'string' ? event : JSON.stringify(event);
  return `${event.type ? `event: ${event.type}\n` : ''}data: ${data}\n\n`;
}
