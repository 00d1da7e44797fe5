export { AiSdkProvider, type AiSdkProviderOptions } from './ai-sdk-provider.js';
