import type { Scenario } from '../model/scenario.js';

/** What every contender is given. */
export interface Setup {
  readonly scenario: Scenario;
  /** The model server, without a path. */
  readonly url: string;
  /** The body of every tool. */
  readonly runTool: (name: string, input: unknown) => Promise<string | object>;
  /** Replaces a peer's transport. */
  readonly fetch?: typeof fetch;
}

/** A tool loop that is ready to run. */
export interface Loop {
  /** Starts a conversation. Each call of the function is one operation, and gives the answer. */
  converse(): (prompt: string) => Promise<string>;
  /** One operation, streamed. */
  stream?(prompt: string, onText: (text: string) => void): Promise<void>;
  /** Finishes whatever work the operations have left behind. */
  close?(): Promise<void>;
}

export const API_KEY = 'unused';
