import { createOpenAI } from '@ai-sdk/openai';
import { asSchema, generateText, isStepCount, streamText, tool, type ModelMessage } from 'ai';
import { MAX_STEPS, MODEL } from '../model/scenario.js';
import { API_KEY, type Loop, type Setup } from './contender.js';
import { zodSchema } from './zod-schema.js';

/** With `wrapOnce`, each schema is converted to JSON Schema once, and not for every request. */
export function settingsOf({ scenario, url, runTool, fetch }: Setup, { wrapOnce = false } = {}) {
  const tools = scenario.tools.map(({ name, description, parameters }) => {
    const schema = zodSchema(parameters);
    const inputSchema = wrapOnce ? asSchema(schema) : schema;
    const execute = (input: unknown) => runTool(name, input);
    return [name, tool({ description, inputSchema, execute })] as const;
  });
  return {
    model: createOpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY, fetch }).chat(MODEL),
    instructions: scenario.system,
    tools: Object.fromEntries(tools),
    stopWhen: isStepCount(MAX_STEPS),
    telemetry: { isEnabled: false },
  };
}

export function create(setup: Setup, options?: { wrapOnce?: boolean }): Loop {
  const settings = settingsOf(setup, options);
  return {
    converse() {
      const messages: ModelMessage[] = [];
      return async (content) => {
        messages.push({ role: 'user', content });
        const result = await generateText({ ...settings, messages });
        messages.push(...result.responseMessages);
        return result.text;
      };
    },

    async stream(prompt, onText) {
      for await (const text of streamText({ ...settings, prompt }).textStream) onText(text);
    },
  };
}
