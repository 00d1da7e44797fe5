import { OpenAI } from 'openai';
import { zodFunction } from 'openai/helpers/zod';
import { MAX_STEPS, MODEL } from '../model/scenario.js';
import { API_KEY, type Loop, type Setup } from './contender.js';
import { zodSchema } from './zod-schema.js';

export function create({ scenario, url, runTool, fetch }: Setup): Loop {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY, fetch });
  const tools = scenario.tools.map(({ name, description, parameters }) =>
    zodFunction({
      name,
      description,
      parameters: zodSchema(parameters),
      function: (input) => runTool(name, input),
    }),
  );
  const system = { role: 'system', content: scenario.system } as const;
  const limits = { maxChatCompletions: MAX_STEPS };
  return {
    converse() {
      let history: OpenAI.ChatCompletionMessageParam[] = [system];
      return async (content) => {
        const runner = client.chat.completions.runTools(
          { model: MODEL, tools, messages: [...history, { role: 'user', content }] },
          limits,
        );
        const answer = await runner.finalContent();
        history = runner.messages;
        return answer!;
      };
    },

    async stream(content, onText) {
      const messages = [system, { role: 'user', content } as const];
      await client.chat.completions
        .runTools({ model: MODEL, tools, messages, stream: true }, limits)
        .on('content', onText)
        .done();
    },
  };
}
