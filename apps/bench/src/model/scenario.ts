import type { AiToolOptions } from 'toolgate';

/** The JSON Schema that the scenarios' tools use. Each contender turns it into its own kind. */
export type Schema = {
  readonly type: 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
  readonly description?: string;
  readonly enum?: string[];
  readonly items?: Schema;
  readonly properties?: Record<string, Schema>;
  readonly required?: string[];
};

export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: Schema;
  /** How Toolgate declares it, where that differs from the other tools. */
  readonly governance?: Partial<AiToolOptions>;
}

export interface Call {
  readonly id: string;
  readonly name: string;
  readonly arguments: string;
  /** What the tool returns. */
  readonly result: string | object;
}

export interface Reply {
  readonly text: string;
  readonly calls: readonly Call[];
}

/** One operation: a user message, and the model's replies up to its answer. */
export interface Turn {
  readonly prompt: string;
  readonly replies: readonly Reply[];
}

/** What the model server plays, and what a contender has to do. */
export interface Scenario {
  readonly system: string;
  readonly tools: readonly ToolSpec[];
  /** Each conversation's first prompt starts with its index in brackets. */
  readonly conversations: readonly (readonly Turn[])[];
}

export const MODEL = 'gpt-5.5';

/** More than any scenario takes. */
export const MAX_STEPS = 256;

export const answerOf = (turn: Turn): string => turn.replies.at(-1)!.text;

/** A result as the model must receive it. */
export const resultText = ({ result }: Pick<Call, 'result'>): string =>
  typeof result === 'string' ? result : JSON.stringify(result);

const fieldNames = ({ items, properties = {} }: Schema): string[] =>
  items
    ? fieldNames(items)
    : Object.entries(properties).flatMap(([name, field]) => [name, ...fieldNames(field)]);

/** Finds the first call of a scenario with this tool and input, in whatever order its fields are. */
export function callFinder({ tools, conversations }: Scenario) {
  const fields = new Map(tools.map(({ name, parameters }) => [name, fieldNames(parameters)]));
  const keyOf = (name: string, input: unknown) => name + JSON.stringify(input, fields.get(name));
  const calls = conversations.flat().flatMap(({ replies }) => replies.flatMap((r) => r.calls));
  const first = new Map(
    calls.toReversed().map((call) => [keyOf(call.name, JSON.parse(call.arguments)), call]),
  );
  return (name: string, input: unknown): Call => first.get(keyOf(name, input))!;
}
