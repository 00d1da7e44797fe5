import { afterEach, expect, jest, test } from '@jest/globals';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { shop } from './shop.js';

afterEach(() => jest.restoreAllMocks());

test('an application with real providers is tested without their keys', async () => {
  jest.replaceProperty(process, 'env', {});
  const providers = { primary: new OpenAiProvider(), backup: new AnthropicProvider() };
  const { model, ask } = await shop({ options: { providers } });
  model.says('ok');
  expect(await ask()).toBe('ok');
});
