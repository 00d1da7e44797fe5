import type { ModelRequest } from '#core';
import { fitOutput } from '../dialects/fit-tools.js';
import { systemAskingFor } from './schemas.js';
import type { WireTarget } from './wire-api.js';

export const isReasoningModel = (model: string, { dialect }: WireTarget) =>
  dialect.author === 'openai' && /gpt-[5-9]|(^|[\W_])o\d/i.test(model) && !model.includes('-chat');

/** The system text and the native output format, if any, for either of OpenAI's APIs. */
export function planOutput(request: ModelRequest, target: WireTarget) {
  const { system, output } = request;
  if (!output) return { system };
  const trusted = target.structuredOutput
    ? target.structuredOutput === 'native'
    : target.dialect.author === 'openai';
  // Elsewhere a format constrains every reply, so that no tool can be called, or it gives 400.
  const wanted = trusted || (!target.structuredOutput && request.tools.length === 0);
  const schema =
    wanted && !target.without.includes('format')
      ? fitOutput(output, target.dialect, 'openai')
      : undefined;
  if (!schema) return { system: systemAskingFor(system, output) };
  return {
    // A compatible server may accept the format and ignore it.
    system: trusted ? system : systemAskingFor(system, output),
    format: { name: output.name, schema, strict: true },
  };
}
