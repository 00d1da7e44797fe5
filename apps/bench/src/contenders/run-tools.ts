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
      function: runTool,
    }),
  );
  return {
    converse() {
      let history: OpenAI.ChatCompletionMessageParam[] = [
        { role: 'system', content: scenario.system },
      ];
      return async (content) => {
        const runner = client.chat.completions.runTools(
          { model: MODEL, tools, messages: [...history, { role: 'user', content }] },
          { maxChatCompletions: MAX_STEPS },
        );
        const answer = await runner.finalContent();
        history = runner.messages;
        return answer!;
      };
    },
  };
}
