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
