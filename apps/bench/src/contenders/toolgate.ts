import { runAs } from 'toolgate';
import {
  anotherCustomer,
  approveAndResume,
  CUSTOMER,
  startApplication,
  suspend,
  type Variant,
} from '../toolgate/application.js';
import type { Loop, Setup } from './contender.js';

export async function create(setup: Setup, variant: Variant = {}): Promise<Loop> {
  const application = await startApplication(setup, variant);
  const { assistant, close } = application;
  const keepsHistory = setup.scenario.conversations.some((turns) => turns.length > 1);
  const writes =
    variant.tools?.endsWith('write') ||
    setup.scenario.tools.some(({ governance }) => governance?.sideEffectLevel === 'WRITE');
  let conversations = 0;

  return {
    converse() {
      if (variant.tools === 'approved write') {
        return async (prompt) => approveAndResume(application, await suspend(application, prompt));
      }
      const options = keepsHistory ? { conversationId: `c${++conversations}` } : undefined;
      const customer = writes ? anotherCustomer() : CUSTOMER;
      return (prompt) => runAs(customer, () => assistant.answer(prompt, options));
    },

    stream: (prompt, onText) =>
      runAs(CUSTOMER, () => assistant.stream(prompt)).forEach((event) => {
        if (event.type === 'text') onText(event.data.text);
        if (event.type === 'failed') throw event.error;
      }),

    close,
  };
}
