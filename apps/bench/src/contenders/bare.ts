// The floor: node:http, with no validation, retries, timeouts or error handling.
import { Agent, request, type IncomingMessage } from 'node:http';
import { MODEL, resultText } from '../model/scenario.js';
import type { Loop, Setup } from './contender.js';

interface Message {
  readonly content: string;
  readonly tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

export function create({ scenario, url, runTool }: Setup): Loop {
  const agent = new Agent({ keepAlive: true });
  const endpoint = new URL('/v1/chat/completions', url);
  const tools = scenario.tools.map((tool) => ({ type: 'function', function: tool }));
  const system = { role: 'system', content: scenario.system };

  const post = (fields: object, onData: (text: string) => void) =>
    new Promise((resolve, reject) => {
      const read = (response: IncomingMessage) =>
        response.setEncoding('utf8').on('data', onData).on('end', resolve);
      request(endpoint, { method: 'POST', agent }, read)
        .on('error', reject)
        .end(JSON.stringify({ model: MODEL, tools, ...fields }));
    });

  return {
    converse() {
      const messages: object[] = [system];
      return async (content) => {
        messages.push({ role: 'user', content });
        for (;;) {
          let body = '';
          await post({ messages }, (text) => (body += text));
          const { message } = (JSON.parse(body) as { choices: [{ message: Message }] }).choices[0];
          messages.push(message);
          if (!message.tool_calls) return message.content;
          const results = message.tool_calls.map(async ({ id, function: called }) => {
            JSON.parse(called.arguments);
            const result = await runTool(called.name);
            return { role: 'tool', tool_call_id: id, content: resultText({ result }) };
          });
          messages.push(...(await Promise.all(results)));
        }
      };
    },

    async stream(content, onText) {
      let rest = '';
      await post({ messages: [system, { role: 'user', content }], stream: true }, (text) => {
        const events = (rest + text).split('\n\n');
        rest = events.pop()!;
        for (const event of events) {
          if (event === 'data: [DONE]') continue;
          const chunk = JSON.parse(event.slice('data: '.length)) as {
            choices: { delta: Message }[];
          };
          const piece = chunk.choices[0]?.delta.content;
          if (piece) onText(piece);
        }
      });
    },
  };
}
