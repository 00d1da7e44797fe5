import { afterAll, beforeEach } from '@jest/globals';
import { WIRE_MODELS, WireServer, type WireApiName } from './wire-server.js';

/** A server for one spec file, reset before each test. */
export async function useWireServer(): Promise<WireServer> {
  const server = await WireServer.start();
  beforeEach(() => server.reset());
  afterAll(() => server.close());
  return server;
}

export const weatherTool = {
  name: 'weather',
  description: 'The weather in a city',
  parameters: {
    type: 'object',
    properties: { city: { type: 'string' }, unit: { type: 'string' } },
    required: ['city'],
  },
  strict: false,
};

export const user = (text: string) => ({ role: 'user' as const, text });

/** A request as the run loop would make it. */
export function modelRequest(api: WireApiName, overrides = {}) {
  return {
    model: WIRE_MODELS[api],
    system: 'Be brief.',
    messages: [user('Weather in Paris?')],
    tools: [weatherTool],
    signal: new AbortController().signal,
    ...overrides,
  };
}

/** A reply as stored history, followed by a result for each of its calls. */
export function exchange({ text = '', calls = [], native }, overrides = {}) {
  const stored = JSON.parse(JSON.stringify({ role: 'assistant', text, calls, native }));
  const results = calls.map(({ id }, i) => ({
    callId: id,
    content: `result ${i}`,
    isError: false,
  }));
  return [{ ...stored, ...overrides }, ...(calls.length > 0 ? [{ role: 'tool', results }] : [])];
}

/** What a promise rejects with. */
export const failureOf = (promise: Promise<unknown>) =>
  promise.then(
    () => Promise.reject(new Error('It did not fail')),
    (error) => error,
  );
