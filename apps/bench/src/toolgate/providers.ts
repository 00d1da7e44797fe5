import type { ModelProvider } from 'toolgate';
import { API_KEY as apiKey } from '../contenders/contender.js';

async function openAi(url: string, options: object) {
  const { OpenAiProvider } = await import('toolgate/openai');
  return new OpenAiProvider({ baseURL: `${url}/v1`, apiKey, ...options });
}

/** Each loads only its own SDK, as an application would. */
export const PROVIDERS = {
  chat: (url) => openAi(url, { api: 'chat' }),
  responses: (url) => openAi(url, { api: 'responses' }),
  'own fetch': (url) => openAi(url, { api: 'chat', fetch }),
  async anthropic(url) {
    const { AnthropicProvider } = await import('toolgate/anthropic');
    return new AnthropicProvider({ baseURL: url, apiKey });
  },
  async 'ai-sdk'(url) {
    const { AiSdkProvider } = await import('toolgate/ai-sdk');
    const { createOpenAI } = await import('@ai-sdk/openai');
    const openai = createOpenAI({ baseURL: `${url}/v1`, apiKey });
    return new AiSdkProvider((model) => openai.chat(model));
  },
} satisfies Record<string, (url: string) => Promise<ModelProvider>>;
