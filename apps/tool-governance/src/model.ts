import type { ModelProvider } from 'toolgate';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { FakeModel } from 'toolgate/testing';

/** The model that the example runs on. */
export interface ChosenModel {
  readonly name: string;
  readonly provider: ModelProvider;
  readonly model: string;
  readonly description: string;
}

/** A real provider if the environment has its key, and otherwise a script. */
export function chooseModel(env: NodeJS.ProcessEnv): ChosenModel {
  if (env.OPENAI_API_KEY) {
    const provider = new OpenAiProvider({
      apiKey: env.OPENAI_API_KEY,
      baseURL: env.OPENAI_BASE_URL || undefined,
    });
    return live('openai', provider, env.TOOLGATE_MODEL || 'gpt-5.5');
  }
  if (env.ANTHROPIC_API_KEY) {
    const provider = new AnthropicProvider({
      apiKey: env.ANTHROPIC_API_KEY,
      baseURL: env.ANTHROPIC_BASE_URL || undefined,
    });
    return live('anthropic', provider, env.TOOLGATE_MODEL || 'claude-sonnet-5-5');
  }
  return {
    name: 'fake',
    model: 'scripted',
    description:
      'a scripted FakeModel, not a real one. Set OPENAI_API_KEY or ANTHROPIC_API_KEY for that',
    provider: new FakeModel()
      .calls('customer_lookup', { customerId: 'C-1001' })
      .says({ summary: 'C-1001 is Example Ltd, and is active.' })
      .calls('account_delete', { customerId: 'C-1001' })
      .calls('payment', { customerId: 'C-1001', amountCents: 25_000 })
      .says({ summary: 'Paid 250.00 to Example Ltd.' }),
  };
}

function live(name: string, provider: ModelProvider, model: string): ChosenModel {
  return { name, provider, model, description: `${model} on ${name}` };
}
