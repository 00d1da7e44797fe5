import type { ModelRequest } from '#core';
import { strictForm, systemAskingFor } from './schemas.js';
import type { WireTarget } from './wire-api.js';

/** OpenAI's hosted models keep their ways behind a gateway, which may prefix their ids. */
export const isOpenAiModel = (model: string) => /(^|[/.])(gpt-[4-9]|o\d)/.test(model);

export const isReasoningModel = (model: string) =>
  /(^|[/.])(gpt-[5-9]|o\d)/.test(model) && !model.includes('-chat');

/** The system text and the native output format, if any, for either of OpenAI's APIs. */
export function planOutput(request: ModelRequest, target: WireTarget) {
  const { system, output } = request;
  if (!output) return { system };
  const trusted = target.structuredOutput
    ? target.structuredOutput === 'native'
    : target.firstParty || isOpenAiModel(request.model);
  // Elsewhere a format constrains every reply, so that no tool can be called, or it gives 400.
  const wanted = trusted || (!target.structuredOutput && request.tools.length === 0);
  const converted =
    wanted && !target.without.includes('format') ? strictForm.openai(output.schema) : undefined;
  if (!converted?.ok) return { system: systemAskingFor(system, output) };
  return {
    // A compatible server may accept the format and ignore it.
    system: trusted ? system : systemAskingFor(system, output),
    format: { name: output.name, schema: converted.schema, strict: true },
  };
}
