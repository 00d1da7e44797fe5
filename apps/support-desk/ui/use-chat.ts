import { useEffect, useState } from 'preact/hooks';
import type { FailureSummary, OperationEvent } from 'toolgate';
import { chat, resultOf, type Waiting } from './api.js';

interface Line {
  readonly from: 'customer' | 'assistant' | 'tool' | 'problem';
  readonly text: string;
}

interface Chat {
  readonly conversationId: string;
  readonly lines: readonly Line[];
  readonly waiting?: Waiting;
}

const newChat = (): Chat => ({ conversationId: crypto.randomUUID(), lines: [] });
const add = (state: Chat, from: Line['from'], text: string): Chat => ({
  ...state,
  lines: [...state.lines, { from, text }],
});

/** A run that stopped early still holds its conversation, so the next message opens a new one. */
function fail(state: Chat, failure?: FailureSummary): Chat {
  const cause = failure ? ` (${failure.reason ?? failure.error})` : '';
  const advice =
    failure?.effectsMade === false
      ? 'Nothing was changed.'
      : 'Check your orders before you ask again.';
  return {
    ...newChat(),
    lines: add(state, 'problem', `Something went wrong${cause}. ${advice}`).lines,
  };
}

function apply(state: Chat, { type, data }: OperationEvent): Chat {
  const last = state.lines.at(-1);
  switch (type) {
    case 'text':
      return last?.from === 'assistant'
        ? { ...state, lines: state.lines.with(-1, { ...last, text: last.text + data.text }) }
        : add(state, 'assistant', data.text);
    case 'tool-finished':
      return add(state, 'tool', `${data.toolName} ${data.isError ? 'did not go through' : 'ran'}`);
    case 'approval-required':
      return {
        ...add(state, 'tool', `${data.approvals[0]!.toolName} needs approval`),
        waiting: data,
      };
    case 'failed':
      return fail(state, data);
    default:
      return state;
  }
}

/** The chat is kept in the tab, so that a waiting refund outlasts a reload. */
export function useChat(onAnswered: () => void) {
  const [state, setState] = useState<Chat>(
    () => JSON.parse(sessionStorage.getItem('chat') ?? 'null') ?? newChat(),
  );
  const [streaming, setStreaming] = useState(false);
  const { waiting } = state;
  useEffect(() => sessionStorage.setItem('chat', JSON.stringify(state)), [state]);

  useEffect(() => {
    if (!waiting) return;
    const timer = setInterval(async () => {
      const run = await resultOf(waiting);
      if (!run) return;
      setState((now) => {
        if (now.waiting !== waiting) return now;
        if (run.status !== 'completed') return fail(now, run.failure);
        return { ...add(now, 'assistant', run.result as string), waiting: undefined };
      });
      onAnswered();
    }, 1000);
    return () => clearInterval(timer);
  }, [waiting]);

  async function send(message: string): Promise<void> {
    setState((now) => add(now, 'customer', message));
    setStreaming(true);
    try {
      for await (const event of chat(message, state.conversationId))
        setState((now) => apply(now, event));
    } catch {
      setState((now) => fail(now));
    }
    setStreaming(false);
    onAnswered();
  }

  return { ...state, streaming, send, reset: () => setState(newChat()) };
}
