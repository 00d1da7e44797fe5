import type { ModelTool } from '../../contracts/model-provider.js';

// When a server fails to parse a model's call, it sends the call as the reply's text.

/** How chat templates open a call. */
const CALL_MARKUP =
  /^(?:<\|?[\w｜▁|:]*(?:tool|function|invoke|python_tag)|<｜|\[TOOL_(?:CALLS|REQUEST)\])/i;
/** Llama writes calls as a Python list, and Gemini as methods of `default_api`. */
const PYTHON_CALL = /^\[([\w-]+)\([^]*\)\]$|^(?:print\()?default_api\.([\w-]+)\([^]*\)$/;
export const isBlank = (text: string) => !/[^\s\p{Cf}]/u.test(text);

const FENCED = /^```\w*\s*([^]*?)\s*(?:```)?$/;
const NAME_FIELDS = ['name', 'tool', 'tool_name', 'function'];
const CALL_FIELDS = new Set([
  ...NAME_FIELDS,
  'arguments',
  'parameters',
  'input',
  'args',
  'id',
  'type',
]);
/** A call names its tool within this many characters. */
const NAME_WITHIN = 200;

const namesTool = (text: string, tools: readonly ModelTool[]) =>
  tools.some(({ name }) => text.includes(name));

/** Whether a reply's text is nothing but a call of an offered tool. */
export function isWrittenCall(reply: string, tools: readonly ModelTool[]): boolean {
  if (tools.length === 0 || !mayBecomeCall(reply, tools)) return false;
  const trimmed = reply.trim();
  const text = FENCED.exec(trimmed)?.[1] ?? trimmed;
  if (CALL_MARKUP.test(text)) return namesTool(text, tools);
  const [, listed, method] = PYTHON_CALL.exec(text) ?? [];
  if (tools.some(({ name }) => name === (listed ?? method))) return true;
  try {
    return isCall(JSON.parse(text), tools);
  } catch {
    return false;
  }
}

function isCall(value: unknown, tools: readonly ModelTool[]): boolean {
  if (Array.isArray(value)) return value.length > 0 && value.every((each) => isCall(each, tools));
  if (typeof value !== 'object' || value === null) return false;
  const fields = value as Record<string, unknown>;
  if (isCall(fields.function ?? fields.tool_calls ?? fields.tool_call, tools)) return true;
  return (
    Object.keys(fields).every((key) => CALL_FIELDS.has(key)) &&
    tools.some(({ name }) => NAME_FIELDS.some((field) => fields[field] === name))
  );
}

function mayBecomeCall(text: string, tools: readonly ModelTool[]): boolean {
  if (!/^\s*(?:[[{<`]|$)/.test(text)) return false;
  return text.length < NAME_WITHIN || namesTool(text.slice(0, NAME_WITHIN), tools);
}

/** Passes streamed text on, but holds it back for as long as it could turn out to be a call. */
export class TextFilter {
  /** Some text has been passed on, so the reply cannot be taken back. */
  isOpen = false;
  private held = '';

  constructor(
    private readonly tools: readonly ModelTool[],
    private readonly forward: (text: string) => void,
  ) {}

  readonly write = (text: string): void => {
    if (this.isOpen) return this.forward(text);
    const wasSuspect = this.held.length >= NAME_WITHIN && this.held.trim() !== '';
    this.held += text;
    const isSuspect =
      wasSuspect ||
      isBlank(this.held) ||
      (this.tools.length > 0 && mayBecomeCall(this.held, this.tools));
    if (!isSuspect) this.flush();
  };

  flush(): void {
    this.isOpen = true;
    if (this.held) this.forward(this.held);
    this.held = '';
  }
}
