import { ChatOpenAICompletions } from '@langchain/openai';
import { createAgent, HumanMessage, tool, type BaseMessage } from 'langchain';
import { MAX_STEPS, MODEL } from '../model/scenario.js';
import { API_KEY, type Loop, type Setup } from './contender.js';
import { zodSchema } from './zod-schema.js';

export function agentOptions({ scenario, url, runTool, fetch }: Setup) {
  return {
    model: new ChatOpenAICompletions({
      model: MODEL,
      apiKey: API_KEY,
      configuration: { baseURL: `${url}/v1`, fetch },
    }),
    systemPrompt: scenario.system,
    tools: scenario.tools.map(({ name, description, parameters }) =>
      tool((input) => runTool(name, input), { name, description, schema: zodSchema(parameters) }),
    ),
  };
}

export function create(setup: Setup): Loop {
  const agent = createAgent(agentOptions(setup));
  return {
    converse() {
      let messages: BaseMessage[] = [];
      return async (prompt) => {
        ({ messages } = await agent.invoke(
          { messages: [...messages, new HumanMessage(prompt)] },
          { recursionLimit: MAX_STEPS },
        ));
        return messages.at(-1)!.text;
      };
    },
  };
}
