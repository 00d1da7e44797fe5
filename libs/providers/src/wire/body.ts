import { ProviderException, type ModelRequest } from '#core';
import { fitHistory } from '../dialects/fit-history.js';
import { fitTools, type FittedTool } from '../dialects/fit-tools.js';
import type { StrictMode } from '../dialects/strict-modes.js';
import type { Dialect } from '../dialects/vendors.js';
import { byIdentity, isFields, toWireJson, type Fields } from './json.js';
import { transcriptEncoder, type TranscriptFormat } from './transcript.js';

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

/** How one API writes the parts of a request that recur. */
export interface BodyFormat extends TranscriptFormat {
  readonly author: StrictMode;
  readonly transcriptField: string;
  readonly tools: (tools: readonly FittedTool[]) => unknown[];
}

/** Builds request bodies around parts that are already encoded. The transcript comes last. */
export function bodyEncoder(format: BodyFormat) {
  const transcriptStart = Buffer.from(`,"${format.transcriptField}":[`);
  const transcriptIn = byIdentity((dialect: Dialect) => transcriptEncoder(format, dialect));
  const encodeTools = byIdentity((tools: readonly FittedTool[]) =>
    Buffer.from(tools.length > 0 ? `,"tools":${toWireJson(format.tools(tools))}` : ''),
  );

  /** `first` goes ahead of the transcript's items. */
  return (request: ModelRequest, dialect: Dialect, fields: Fields, first?: Buffer): Buffer[] => {
    if (request.providerOptions) mergeOptions(fields, request.providerOptions);
    if (request.tools.length === 0) for (const name of NEED_TOOLS) fields[name] = undefined;
    const head = Buffer.from(toWireJson(fields).slice(0, -1));
    const fitted = fitTools(request.tools, dialect, format.author);
    const transcript = transcriptIn(dialect)(fitHistory(request.messages, dialect, fitted), first);
    return [head, encodeTools(fitted.tools), transcriptStart, ...transcript, END];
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
