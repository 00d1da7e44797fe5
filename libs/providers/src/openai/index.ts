export {
  OpenAiProvider,
  type OpenAiClient,
  type OpenAiProviderOptions,
} from './openai-provider.js';
