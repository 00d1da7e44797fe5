// The graph is written by hand, since that takes fewer checkpoints than `createAgent`'s middleware.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import {
  Command,
  interrupt,
  isInterrupted,
  MessagesAnnotation,
  START,
  StateGraph,
} from '@langchain/langgraph';
import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { HumanMessage, SystemMessage } from 'langchain';
import type { Loop, Setup } from './contender.js';
import { agentOptions } from './langchain.js';

export async function create(setup: Setup, options: { postgres: string }): Promise<Loop> {
  const { model, systemPrompt, tools } = agentOptions({
    ...setup,
    runTool(name, input) {
      assert.equal(interrupt('May it run?'), 'approved');
      return setup.runTool(name, input);
    },
  });
  const bound = model.bindTools(tools);
  const system = new SystemMessage(systemPrompt);
  const checkpointer = PostgresSaver.fromConnString(options.postgres);
  await checkpointer.setup();
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('model', async ({ messages }) => ({
      messages: [await bound.invoke([system, ...messages])],
    }))
    .addNode('tools', new ToolNode(tools))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition)
    .addEdge('tools', 'model')
    .compile({ checkpointer });

  return {
    converse: () => async (prompt) => {
      const config = { configurable: { thread_id: randomUUID() }, durability: 'sync' as const };
      assert(isInterrupted(await graph.invoke({ messages: [new HumanMessage(prompt)] }, config)));
      const { messages } = await graph.invoke(new Command({ resume: 'approved' }), config);
      return messages.at(-1)!.text;
    },
    close: () => checkpointer.end(),
  };
}
