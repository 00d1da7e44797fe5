import type { JsonSchema, ModelTool } from '#core';
import { strictForm } from './strict-schema.js';

/** What Anthropic would refuse about a request with these tools and this strict output schema. */
export function strictBudgetProblems(tools: readonly ModelTool[], output?: JsonSchema): string[] {
  const schemas = tools.filter((tool) => tool.strict).map((tool) => tool.parameters);
  const toolCount = schemas.length;
  if (output) schemas.push(output);
  let optional = 0;
  let unions = 0;
  for (const schema of schemas) {
    const converted = strictForm.anthropic(schema);
    if (!converted.ok) continue;
    optional += converted.optionalCount;
    unions += converted.unionCount;
  }
  const budget = [
    [toolCount, 20, 'strict tools'],
    [optional, 24, 'optional parameters in strict tools'],
    [unions, 16, 'union or nullable parameters in strict tools'],
  ] as const;
  return budget
    .filter(([count, limit]) => count > limit)
    .map(([count, limit, what]) => `Anthropic takes ${limit} ${what} per request, not ${count}.`);
}
