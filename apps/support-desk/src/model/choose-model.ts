import type { ModelProvider } from 'toolgate';
import { AnthropicProvider } from 'toolgate/anthropic';
import { OpenAiProvider } from 'toolgate/openai';
import { StandInModel } from './stand-in-model.js';

function using(providerName: string, provider: ModelProvider, id: string) {
  return { providerName, provider, id, label: `${id} (${providerName})` };
}

/** The providers read their own keys and base URLs from the environment. */
function chooseModel({
  MODEL,
  OPENAI_API_KEY,
  OPENAI_BASE_URL,
  ANTHROPIC_API_KEY,
}: NodeJS.ProcessEnv) {
  if (OPENAI_BASE_URL) {
    if (!MODEL) throw new Error('OPENAI_BASE_URL is set, so set MODEL to a model of that server.');
    return using('openai-compatible', new OpenAiProvider(), MODEL);
  }
  if (OPENAI_API_KEY) return using('openai', new OpenAiProvider(), MODEL || 'gpt-5.5');
  if (ANTHROPIC_API_KEY)
    return using('anthropic', new AnthropicProvider(), MODEL || 'claude-sonnet-5-6');
  if (MODEL)
    throw new Error(
      'MODEL is set, so set OPENAI_API_KEY, ANTHROPIC_API_KEY or OPENAI_BASE_URL too.',
    );
  return {
    ...using('stand-in', new StandInModel(), 'keyword-rules'),
    label: 'a rule-based stand-in, not a language model',
  };
}

export const model = chooseModel(process.env);
