export {
  AnthropicProvider,
  type AnthropicClient,
  type AnthropicProviderOptions,
} from './anthropic-provider.js';
