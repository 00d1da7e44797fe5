import {
  Agent,
  OpenAIChatCompletionsModel,
  Runner,
  setTracingDisabled,
  tool,
  user,
  type AgentInputItem,
} from '@openai/agents';
import { OpenAI } from 'openai';
import { MAX_STEPS, MODEL } from '../model/scenario.js';
import { API_KEY, type Loop, type Setup } from './contender.js';
import { zodSchema } from './zod-schema.js';

export function create({ scenario, url, runTool, fetch }: Setup): Loop {
  setTracingDisabled(true);
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: API_KEY, fetch });
  const agent = new Agent({
    name: 'assistant',
    instructions: scenario.system,
    model: new OpenAIChatCompletionsModel(client, MODEL),
    tools: scenario.tools.map(({ name, description, parameters }) =>
      tool({
        name,
        description,
        parameters: zodSchema(parameters),
        execute: (input) => runTool(name, input),
      }),
    ),
  });
  const runner = new Runner({ tracingDisabled: true });
  return {
    converse() {
      let history = (): AgentInputItem[] => [];
      return async (prompt) => {
        const result = await runner.run(agent, [...history(), user(prompt)], {
          maxTurns: MAX_STEPS,
        });
        history = () => result.history;
        return result.finalOutput!;
      };
    },
  };
}
