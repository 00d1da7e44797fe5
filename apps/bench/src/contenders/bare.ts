// The floor: node:http, with no validation, retries, timeouts or error handling.
import { resultText } from '../model/scenario.js';
import { chatClient } from './chat-client.js';
import type { Loop, Setup } from './contender.js';

interface Message {
  readonly content: string;
  readonly tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

export function create({ scenario, url, runTool }: Setup): Loop {
  const post = chatClient(url);
  const tools = scenario.tools.map((tool) => ({ type: 'function', function: tool }));
  const system = { role: 'system', content: scenario.system };

  return {
    converse() {
      const messages: object[] = [system];
      return async (content) => {
        messages.push({ role: 'user', content });
        for (;;) {
          let body = '';
          await post({ tools, messages }, (text) => (body += text));
          const { message } = (JSON.parse(body) as { choices: [{ message: Message }] }).choices[0];
          messages.push(message);
          if (!message.tool_calls) return message.content;
          const results = message.tool_calls.map(async ({ id, function: called }) => {
            const result = await runTool(called.name, JSON.parse(called.arguments));
            return { role: 'tool', tool_call_id: id, content: resultText({ result }) };
          });
          messages.push(...(await Promise.all(results)));
        }
      };
    },

    async stream(content, onText) {
      let rest = '';
      await post({ tools, messages: [system, { role: 'user', content }], stream: true }, (text) => {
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
