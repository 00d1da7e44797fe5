import type { JsonSchema, ModelOutput, ModelReply, ModelRequest, ModelTool } from '#core';
import { byIdentity } from '../wire/json.js';
import { renameCall, standInName, type Renaming } from './renaming.js';
import { fitSchema, type FittedSchema } from './fit-schema.js';
import type { StrictMode } from './strict-modes.js';
import { strictForm } from './strict-schema.js';
import type { Dialect } from './vendors.js';

/** A tool's parameters: an object at the root. */
export type ParametersSchema = { type: 'object'; [keyword: string]: unknown };

/** A tool as it is sent. */
export interface FittedTool extends ModelTool {
  readonly parameters: ParametersSchema;
}

/** Tools as a vendor takes them. The maps hold only those tools in which something is renamed. */
export interface FittedTools {
  readonly tools: readonly FittedTool[];
  readonly toWire: ReadonlyMap<string, Renaming>;
  readonly fromWire: ReadonlyMap<string, Renaming>;
}

/** The strict form for a model that is reached through the API of `api`, if there is one. */
function fitStrict(schema: JsonSchema, dialect: Dialect, api: StrictMode) {
  let strict = strictForm[api](schema);
  // A gateway hands the schema on, so it must suit the model's own vendor too.
  if (strict.ok && dialect.author && dialect.author !== api) {
    strict = strictForm[dialect.author](strict.schema);
  }
  // Where recursion is cut short, the object at the cut is open.
  if (!strict.ok || (strict.isRecursive && dialect.schemas.subset?.references === false)) return;
  return fitSchema(strict.schema, dialect.schemas);
}

function fitTool(
  name: string,
  tool: ModelTool,
  { schema }: FittedSchema,
  strict: boolean,
): FittedTool {
  return {
    name,
    // Bedrock refuses an empty description.
    description: tool.description.trim() ? tool.description : tool.name,
    // OpenAI refuses an object schema that has no `properties`.
    parameters: { ...schema, type: 'object', properties: schema.properties ?? {} },
    strict,
  };
}

const toolFitter = (api: StrictMode) =>
  byIdentity((dialect: Dialect) =>
    byIdentity((given: readonly ModelTool[]): FittedTools => {
      const toWire = new Map<string, Renaming>();
      const fromWire = new Map<string, Renaming>();
      const tools = given.map((tool) => {
        const strict = tool.strict ? fitStrict(tool.parameters, dialect, api) : undefined;
        const fitted = strict ?? fitSchema(tool.parameters, dialect.schemas);
        const fields = fitted.renames;
        const isLegal = dialect.schemas.toolName?.test(tool.name) ?? true;
        const name = isLegal ? tool.name : standInName(tool.name);
        if (fields.size > 0 || !isLegal) {
          const back = new Map(Array.from(fields, ([own, sent]) => [sent, own]));
          toWire.set(tool.name, { name, fields });
          fromWire.set(name, { name: tool.name, fields: back });
        }
        return fitTool(name, tool, fitted, strict !== undefined);
      });
      return { tools, toWire, fromWire };
    }),
  );

const FITTERS = { openai: toolFitter('openai'), anthropic: toolFitter('anthropic') };

/** The same arguments give the same object. */
export function fitTools(tools: readonly ModelTool[], dialect: Dialect, api: StrictMode) {
  return FITTERS[api](dialect)(tools);
}

/** The request's tool choice, with the name under which its tool is sent. */
export function fitToolChoice(
  { toolChoice, tools }: ModelRequest,
  dialect: Dialect,
  api: StrictMode,
) {
  if (typeof toolChoice !== 'object') return toolChoice;
  return {
    tool: fitTools(tools, dialect, api).toWire.get(toolChoice.tool)?.name ?? toolChoice.tool,
  };
}

/** A reply whose calls have the names that their tools declare. */
export function withOwnNames(reply: ModelReply, { fromWire }: FittedTools): ModelReply {
  if (fromWire.size === 0) return reply;
  return {
    ...reply,
    calls: reply.calls.map((call) => renameCall(call, fromWire.get(call.name))),
  };
}

/**
 * An answer's schema as a native output format, if it can be one. An answer is streamed as it is
 * written, so one whose fields would need other names is asked for in the prompt.
 */
export function fitOutput({ schema }: ModelOutput, dialect: Dialect, api: StrictMode) {
  const fitted = fitStrict(schema, dialect, api);
  return fitted?.renames.size === 0 ? fitted.schema : undefined;
}
