import { toStrictSchema, type JsonSchema, type ModelOutput, type ModelTool } from '#core';
import { byIdentity } from './json.js';

type Vendor = 'openai' | 'anthropic';

/** A schema's strict form for each vendor, converted once. */
export const strictForm = {
  openai: byIdentity((schema: JsonSchema) => toStrictSchema(schema, 'openai')),
  anthropic: byIdentity((schema: JsonSchema) => toStrictSchema(schema, 'anthropic')),
};

/** A tool's parameters: an object at the root. */
export type ParametersSchema = { type: 'object'; [keyword: string]: unknown };

/** The schema to send for a tool, and whether it is strict. */
export function toolSchema(tool: ModelTool, vendor: Vendor) {
  const converted = tool.strict ? strictForm[vendor](tool.parameters) : undefined;
  const schema = converted?.ok ? converted.schema : tool.parameters;
  // OpenAI refuses an object schema that has no `properties`.
  const parameters: ParametersSchema = {
    ...schema,
    type: 'object',
    properties: schema.properties ?? {},
  };
  return { parameters, strict: converted?.ok ?? false };
}

/** Why the vendor would refuse each of these tools' schemas. */
export function schemaProblems(tools: readonly ModelTool[], vendor: Vendor): string[] {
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
