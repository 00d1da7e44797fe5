import type { ModelTool } from '../contracts/model-provider.js';
import { wireName } from '../schema/index.js';
import type { Tool } from './tool.js';
import { fingerprint } from '../shared/values/canonical.js';
import type { CompiledOperation } from './operation.js';

/** The tools that one run was shown. Runs that were shown the same ones share it. */
export interface Toolset {
  readonly modelTools: readonly ModelTool[];
  /** Identifies everything that comes before the messages in a request. */
  readonly prefix: string;
}

const MAX_TOOLSETS = 256;
/** Raise it when providers send the same tools in other bytes, which outdates stored reasoning. */
const ENCODING = 2;
const modelTools = new WeakMap<Tool, ModelTool>();
const toolsets = new WeakMap<CompiledOperation, Map<string, Toolset>>();
const byName = new WeakMap<CompiledOperation, Map<string, Tool>>();

export function modelToolOf(tool: Tool): ModelTool {
  let modelTool = modelTools.get(tool);
  if (!modelTool) {
    modelTool = {
      name: tool.wireName,
      description: tool.options.description,
      parameters: tool.schema.jsonSchema,
      strict: tool.options.strict ?? false,
    };
    modelTools.set(tool, modelTool);
  }
  return modelTool;
}

export function toolsetOf(operation: CompiledOperation, exposed: readonly string[]): Toolset {
  let known = toolsets.get(operation);
  if (!known || known.size > MAX_TOOLSETS) toolsets.set(operation, (known = new Map()));
  const key = exposed.join('\n');
  let toolset = known.get(key);
  if (!toolset) {
    // A resumed run may have been shown a tool that a deploy has since removed.
    const tools = exposed.flatMap((name) => toolCalled(operation, name) ?? []).map(modelToolOf);
    toolset = {
      modelTools: tools,
      prefix: fingerprint([ENCODING, operation.system, tools, operation.answer?.output]),
    };
    known.set(key, toolset);
  }
  return toolset;
}

/** The listed tool that a call names, by any name that it has had, on the wire or as declared. */
export function toolCalled(operation: CompiledOperation, name: string): Tool | undefined {
  let tools = byName.get(operation);
  if (!tools) {
    const listed = [...operation.tools.values()];
    tools = new Map();
    for (const tool of listed)
      for (const other of tool.lineage.otherNames)
        tools.set(other, tool).set(wireName(other), tool);
    for (const tool of listed) tools.set(tool.name, tool).set(tool.wireName, tool);
    byName.set(operation, tools);
  }
  return tools.get(name);
}

/** Whether a run was shown a tool, under whatever name it then had. */
export function isExposed(tool: Tool | undefined, exposed: readonly string[] = []): tool is Tool {
  if (!tool) return false;
  return (
    exposed.includes(tool.name) || tool.lineage.otherNames.some((name) => exposed.includes(name))
  );
}
