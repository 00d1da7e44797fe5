// The three wire APIs, as far as the model server needs them. Only text is streamed.
import { MODEL, type Reply } from './scenario.js';

interface Item {
  readonly type?: string;
  readonly role?: string;
  readonly text?: string;
  readonly output?: string;
  readonly content?: string | Item[];
}

export interface RequestBody {
  readonly messages?: Item[];
  readonly input?: Item[];
  readonly tools?: unknown[];
  readonly stream?: boolean;
}

export interface Wire {
  /** The user messages and tool results of a request, in order. */
  heard(body: RequestBody): string[];
  whole(reply: Reply): object;
  events(reply: Reply, words: readonly string[]): (object | string)[];
}

const textOf = ({ text, output, content = '' }: Item): string =>
  text ?? output ?? (typeof content === 'string' ? content : content.map(textOf).join(''));

const COMPLETION = { id: 'chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT', created: 1.8e9, model: MODEL };
const CHAT_USAGE = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };
const USAGE = { input_tokens: 100, output_tokens: 20 };

const chat: Wire = {
  heard: ({ messages = [] }) =>
    messages.filter(({ role }) => role === 'user' || role === 'tool').map(textOf),
  whole({ text, calls }) {
    const toolCalls = calls.map(({ id, name, arguments: input }) => ({
      id,
      type: 'function',
      function: { name, arguments: input },
    }));
    const message = { role: 'assistant', content: text || null, tool_calls: calls[0] && toolCalls };
    return {
      ...COMPLETION,
      // LangGraph takes messages with one id for the same message.
      id: `${COMPLETION.id}${Math.random()}`,
      object: 'chat.completion',
      choices: [{ index: 0, message, finish_reason: calls[0] ? 'tool_calls' : 'stop' }],
      usage: CHAT_USAGE,
    };
  },
  events({ calls }, words) {
    const head = { ...COMPLETION, object: 'chat.completion.chunk' };
    const chunk = (delta: object, reason: string | null = null) => ({
      ...head,
      choices: [{ index: 0, delta, finish_reason: reason }],
    });
    return [
      chunk({ role: 'assistant', content: '' }),
      ...words.map((content) => chunk({ content })),
      ...calls.map(({ id, name, arguments: input }, index) =>
        chunk({
          tool_calls: [{ index, id, type: 'function', function: { name, arguments: input } }],
        }),
      ),
      chunk({}, calls[0] ? 'tool_calls' : 'stop'),
      { ...head, choices: [], usage: CHAT_USAGE },
      '[DONE]',
    ];
  },
};

const responses: Wire = {
  heard: ({ input = [] }) =>
    input
      .filter(({ role, type }) => role === 'user' || type === 'function_call_output')
      .map(textOf),
  whole({ text, calls }) {
    const content = [{ type: 'output_text', text, annotations: [] }];
    const output = [
      ...(text ? [{ type: 'message', id: 'msg_1', role: 'assistant', content }] : []),
      ...calls.map(({ id, name, arguments: input }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: input,
      })),
    ];
    return { id: 'resp_1', object: 'response', status: 'completed', output, usage: USAGE };
  },
  events(reply, words) {
    const place = { item_id: 'msg_1', output_index: 0, content_index: 0 };
    return [
      { type: 'response.created', response: { id: 'resp_1', status: 'in_progress' } },
      ...words.map((delta) => ({ type: 'response.output_text.delta', ...place, delta })),
      { type: 'response.completed', response: this.whole(reply) },
    ];
  },
};

const MESSAGE = { id: 'msg_1', type: 'message', role: 'assistant', usage: USAGE };

const anthropic: Wire = {
  heard: ({ messages = [] }) =>
    messages
      .filter(({ role }) => role === 'user')
      .flatMap(({ content = '' }) => (typeof content === 'string' ? content : content.map(textOf))),
  whole: ({ text, calls }) => ({
    ...MESSAGE,
    content: [
      ...(text ? [{ type: 'text', text }] : []),
      ...calls.map(({ id, name, arguments: input }) => ({
        type: 'tool_use',
        id,
        name,
        input: JSON.parse(input) as unknown,
      })),
    ],
    stop_reason: calls[0] ? 'tool_use' : 'end_turn',
  }),
  events: (_, words) => [
    { type: 'message_start', message: { ...MESSAGE, content: [] } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    ...words.map((text) => ({
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'text_delta', text },
    })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: USAGE },
    { type: 'message_stop' },
  ],
};

/** By the last segment of the request's path. */
export const WIRES: Record<string, Wire> = { completions: chat, responses, messages: anthropic };

export function frame(event: object | string): string {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  const name = 'type' in event ? `event: ${String(event.type)}\n` : '';
  return `${name}data: ${JSON.stringify(event)}\n\n`;
}
