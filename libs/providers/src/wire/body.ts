import { ProviderException, type ModelRequest, type ModelTool } from '#core';
import { byIdentity, isFields, toWireJson, type Fields } from './json.js';

/** Fields that would change what the model sees or how its reply is read, behind the loop's back. */
const RESERVED = new Set([
  'model',
  'system',
  'instructions',
  'messages',
  'input',
  'tools',
  'functions',
  'stream',
  'n',
  'background',
  'previous_response_id',
  'conversation',
]);

/** These give 400 in a request that has no tools. */
const NEED_TOOLS = new Set(['tool_choice', 'parallel_tool_calls']);

const END = Buffer.from(']}');

/** Builds request bodies around parts that are already encoded. The transcript comes last. */
export function bodyEncoder(
  transcriptField: string,
  toolsPayload: (tools: readonly ModelTool[]) => unknown[],
) {
  const transcriptStart = Buffer.from(`,"${transcriptField}":[`);
  const encodeTools = byIdentity((tools: readonly ModelTool[]) =>
    Buffer.from(tools.length > 0 ? `,"tools":${toWireJson(toolsPayload(tools))}` : ''),
  );

  return (request: ModelRequest, fields: Fields, transcript: Buffer[]): Buffer[] => {
    if (request.providerOptions) mergeOptions(fields, request.providerOptions);
    if (request.tools.length === 0) for (const name of NEED_TOOLS) fields[name] = undefined;
    const head = Buffer.from(toWireJson(fields).slice(0, -1));
    return [head, encodeTools(request.tools), transcriptStart, ...transcript, END];
  };
}

/** Objects and lists add to ours, so that `text.verbosity` does not displace `text.format`. */
function mergeOptions(fields: Fields, options: Readonly<Fields>): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (RESERVED.has(name)) {
      throw new ProviderException('bad-request', {
        hint: `providerOptions cannot set "${name}", which Toolgate controls.`,
      });
    }
    const ours = fields[name];
    if (isFields(ours) && isFields(value)) fields[name] = { ...ours, ...value };
    else if (Array.isArray(ours) && Array.isArray(value)) {
      fields[name] = [...new Set([...ours, ...value])];
    } else fields[name] = value ?? undefined;
  }
}
