// Checked by the compiler only: each `@ts-expect-error` fails the type check if its line compiles.
import {
  defineRule,
  defineTool,
  PolicyConfiguration,
  ToolgateModule,
  type ToolDefinition,
} from 'toolgate';
import { createToolgate } from 'toolgate/standalone';
import { z } from 'zod';

class Refund {
  orderId!: string;
  cents!: number;
}

const add = defineTool({
  name: 'add',
  description: 'Add two numbers',
  inputType: z.object({ a: z.number(), b: z.number() }),
  sideEffectLevel: 'NONE',
  security: { permission: 'math', risk: 'LOW', approval: 'AUTO' },
  execute: ({ a, b }) => a + b,
});
const refund = defineTool({
  name: 'refund',
  description: 'Refund an order',
  inputType: Refund,
  limits: [
    {
      name: 'order',
      per: (input) => input.orderId,
      amount: (input) => input.cents,
      windowMs: 1,
      max: 1,
    },
  ],
  summary: (input) => input.orderId,
  effectKey: (input) => input.orderId,
  execute: (input) => input.cents,
});
const echo = defineTool({
  name: 'echo',
  description: '',
  inputType: { type: 'object' },
  execute: (input) => input.text,
});
const ping = defineTool({ name: 'ping', description: '', execute: () => 'pong' });

const options = {
  policy: PolicyConfiguration.secure(),
  tools: [add, refund, echo, ping],
  rules: [
    defineRule({
      tool: 'refund',
      inputType: Refund,
      decide: ({ input }) => void input.cents.toFixed(),
    }),
  ],
};
ToolgateModule.forRoot(options);
ToolgateModule.forRootAsync({ useFactory: async () => options });
void createToolgate(options);
export const listed: ToolDefinition[] = options.tools;

// @ts-expect-error -- a class is not a tool
ToolgateModule.forRoot({ ...options, tools: [Refund] });
// @ts-expect-error -- `permission` belongs under `security`
defineTool({ name: 'a', description: '', permission: 'p', execute() {} });
defineTool({
  ...refund,
  inputType: Refund,
  // @ts-expect-error -- a limit's key is typed by `inputType`
  limits: [{ name: 'order', per: (input) => input.customerId, windowMs: 1, max: 1 }],
});
