// The bare loop, with its calls taken through the function bridge.
import { runAs } from 'toolgate';
import { CUSTOMER, startApplication } from '../toolgate/application.js';
import { chatClient } from './chat-client.js';
import type { Loop, Setup } from './contender.js';

export async function create(setup: Setup): Promise<Loop> {
  const { toolgate, close } = await startApplication(setup);
  const post = chatClient(setup.url);
  const functions = setup.scenario.tools.map(({ name }) => name);
  return {
    converse() {
      const messages: object[] = [{ role: 'system', content: setup.scenario.system }];
      return async (content) => {
        const { chat } = await runAs(CUSTOMER, () => toolgate.functions.select({ functions }));
        messages.push({ role: 'user', content });
        for (;;) {
          let body = '';
          await post({ tools: chat.tools, messages }, (text) => (body += text));
          const reply = await chat.parse(JSON.parse(body) as never);
          messages.push(...reply.messages);
          if (reply.done) return reply.text;
          messages.push(...(await reply.execute()));
        }
      };
    },
    close,
  };
}
