import { randomInt } from 'node:crypto';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { expect, test } from '@jest/globals';
import { AiSdkProvider } from 'toolgate/ai-sdk';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { createToolgate, defineTool, PolicyConfiguration } from 'toolgate/standalone';

const compatible = (baseURL: string) => (apiKey: string) => new OpenAiProvider({ apiKey, baseURL });

/** The name, the key's variable, the default model, and how to make the provider. */
const SERVICES = [
  ['OPENAI', 'OPENAI_API_KEY', 'gpt-5.5', () => new OpenAiProvider({ api: 'responses' })],
  ['OPENAI_CHAT', 'OPENAI_API_KEY', 'gpt-4.1-mini', () => new OpenAiProvider({ api: 'chat' })],
  ['ANTHROPIC', 'ANTHROPIC_API_KEY', 'claude-haiku-4-5', () => new AnthropicProvider()],
  ['DEEPSEEK', 'DEEPSEEK_API_KEY', 'deepseek-v4-flash', compatible('https://api.deepseek.com')],
  [
    'OPENROUTER',
    'OPENROUTER_API_KEY',
    'openai/gpt-5.5',
    compatible('https://openrouter.ai/api/v1'),
  ],
  [
    'GOOGLE',
    'GOOGLE_GENERATIVE_AI_API_KEY',
    'gemini-flash-latest',
    (apiKey: string) => new AiSdkProvider(createGoogleGenerativeAI({ apiKey })),
  ],
] as const;

async function converse(provider, model: string) {
  const trackingCode = `ZX${randomInt(100_000, 999_999)}`;
  const inputs: unknown[] = [];
  const findOrder = defineTool({
    trust: 'trusted',
    name: 'find_order',
    description: 'Look up an order by its id',
    inputType: {
      type: 'object',
      properties: { orderId: { type: 'string' } },
      required: ['orderId'],
    },
    sideEffectLevel: 'READ_ONLY',
    security: { permission: 'order.read', risk: 'LOW', approval: 'AUTO' },
    execute: (input) => (inputs.push(input), { trackingCode }),
  });
  const toolgate = await createToolgate({
    requirePrincipal: false,
    providers: { live: provider },
    tools: [findOrder],
    policy: PolicyConfiguration.secure({
      allowedProviders: ['live'],
      allowedModels: [model],
      allowedTools: ['find_order'],
      allowedPermissions: ['order.read'],
    }),
  });
  try {
    const track = toolgate.operation({ name: 'track', model, tools: ['find_order'] });
    return { answer: await track('What is the tracking code of order A17?'), inputs, trackingCode };
  } finally {
    await toolgate.close();
  }
}

for (const [name, variable, defaultModel, create] of SERVICES) {
  const apiKey = process.env[variable];
  if (!apiKey) {
    // oxlint-disable-next-line jest/no-disabled-tests, jest/expect-expect
    test.skip(`${name} was skipped: ${variable} is not set`, () => {});
    continue;
  }
  test(`${name} calls a tool and answers from its result`, async () => {
    const model = process.env[`TOOLGATE_LIVE_${name}_MODEL`] ?? defaultModel;
    const { answer, inputs, trackingCode } = await converse(create(apiKey), model);
    expect(inputs).toContainEqual({ orderId: 'A17' });
    expect(answer).toContain(trackingCode);
  }, 120_000);
}
