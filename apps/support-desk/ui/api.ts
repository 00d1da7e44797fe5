import type { OperationEvent } from 'toolgate';
import type { RunResult } from 'toolgate/console';

/** What the chat keeps of a run that waits for a manager. */
export interface Waiting {
  readonly workflowRunId: string;
  readonly challenge: string;
}

async function post(path: string, body: object): Promise<Response> {
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(path, { method: 'POST', headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`The shop answered ${response.status}.`);
  return response;
}

export const signIn = (role: 'customer' | 'manager') => post('/api/sign-in', { role });

/** Reads the server-sent events of one reply. `EventSource` cannot post. */
export async function* chat(
  message: string,
  conversationId: string,
): AsyncIterable<OperationEvent> {
  const response = await post('/api/chat', { message, conversationId });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const frames = (rest + chunk.value).split('\n\n');
    rest = frames.pop()!;
    for (const frame of frames) {
      const [type, data] = [/^event: (.*)/m, /^data: ([^\n]*)/m].map(
        (field) => field.exec(frame)?.[1],
      );
      if (type && data) yield { type, data: JSON.parse(data) } as OperationEvent;
    }
  }
}

/** The run's end, or nothing while it waits or the server is away. */
export async function resultOf({
  workflowRunId,
  challenge,
}: Waiting): Promise<RunResult | undefined> {
  const response = await fetch(`/console/api/runs/${workflowRunId}/result`, {
    headers: { 'toolgate-challenge': challenge },
  }).catch(() => undefined);
  if (!response || response.status === 202 || response.status >= 500) return undefined;
  return response.ok ? response.json() : { workflowRunId, status: 'failed' };
}
