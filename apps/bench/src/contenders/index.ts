import type { Variant } from '../toolgate/application.js';

/** A contender, in a form that can be sent to the process that will load it. */
export interface Entrant {
  readonly label: string;
  /** A file of this folder. */
  readonly module: string;
  readonly options?: object;
  /** Gives a peer bare undici requests, as Toolgate makes, in place of `fetch`. */
  readonly leanTransport?: boolean;
}

export const toolgate = (label = 'Toolgate', options: Variant = {}): Entrant => ({
  label,
  module: 'toolgate',
  options,
});

export const BARE: Entrant = { label: 'bare loop on node:http', module: 'bare' };
export const RUN_TOOLS: Entrant = { label: 'openai `runTools`', module: 'run-tools' };
export const AI_SDK: Entrant = { label: 'AI SDK', module: 'ai-sdk' };
export const AI_SDK_WRAPPED: Entrant = {
  label: 'AI SDK, schemas wrapped once',
  module: 'ai-sdk',
  options: { wrapOnce: true },
};

export const PEERS: readonly Entrant[] = [
  RUN_TOOLS,
  AI_SDK,
  AI_SDK_WRAPPED,
  { label: 'OpenAI Agents', module: 'agents' },
  { label: 'LangChain', module: 'langchain' },
];
