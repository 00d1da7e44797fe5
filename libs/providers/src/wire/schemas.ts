import type { ModelOutput, ModelTool } from '#core';
import type { StrictMode } from '../dialects/strict-modes.js';
import { strictForm } from '../dialects/strict-schema.js';
import { byIdentity } from './json.js';

/** Why the vendor would refuse each of these tools' schemas. */
export function schemaProblems(tools: readonly ModelTool[], vendor: StrictMode): string[] {
  return tools.flatMap(({ name, parameters, strict }) => {
    const converted = strict ? strictForm[vendor](parameters) : undefined;
    if (converted && !converted.ok) return `Tool "${name}" cannot be strict: ${converted.reason}`;
    const union = ['oneOf', 'anyOf', 'allOf'].find((keyword) => keyword in parameters);
    return union && !converted && vendor === 'anthropic'
      ? `Tool "${name}" has ${union} at the root of its input; move it into a property.`
      : [];
  });
}

const outputInstruction = byIdentity(
  (output: ModelOutput) =>
    'When you give your final answer, write only one JSON object, with no code fence or other ' +
    `text, that matches this JSON Schema:\n${JSON.stringify(output.schema)}`,
);

/** The system text, asking for the given output if there is one. */
export function systemAskingFor(system: string, output: ModelOutput | undefined): string {
  if (!output) return system;
  return system ? `${system}\n\n${outputInstruction(output)}` : outputInstruction(output);
}
