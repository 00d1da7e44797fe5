import {
  AbstractChat,
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from 'ai';
import { setTimeout } from 'node:timers/promises';

/** The state that `useChat` keeps in React. */
function plainState(messages) {
  return {
    status: 'ready',
    error: undefined,
    messages,
    pushMessage(message) {
      this.messages = [...this.messages, structuredClone(message)];
    },
    popMessage() {
      this.messages = this.messages.slice(0, -1);
    },
    replaceMessage(index, message) {
      this.messages = this.messages.with(index, structuredClone(message));
    },
    snapshot: (thing) => structuredClone(thing),
  };
}

/** One browser tab: the class behind `useChat`, with the SDK's own transport. */
export class Tab extends AbstractChat {
  /** Each response's body as text, once it has ended. */
  readonly bodies: Promise<string>[];
  /** Where its next request goes. */
  readonly target: { url: string };

  constructor(url: string, { id = 'chat-1', user = 'ann', messages = [], ...init } = {}) {
    const bodies = [];
    const target = { url };
    super({
      id,
      state: plainState(messages),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
      transport: new DefaultChatTransport({
        headers: { cookie: `user=${user}` },
        async fetch(path: string, options) {
          const response = await fetch(target.url + path, options);
          const copy = response.clone();
          bodies.push(copy.text().catch(() => ''));
          return response;
        },
      }),
      ...init,
    });
    this.bodies = bodies;
    this.target = target;
  }

  /** Opens a page as a browser would: with the stored history. */
  static async open(url: string, { id = 'chat-1', user = 'ann', ...init } = {}) {
    const response = await fetch(`${url}/api/chat/${id}`, { headers: { cookie: `user=${user}` } });
    const { messages } = await response.json();
    return new Tab(url, { id, user, messages, ...init });
  }

  get metadata() {
    return this.lastMessage?.metadata;
  }

  get text() {
    return textOf(this.lastMessage);
  }

  get tools() {
    return this.lastMessage.parts.filter(isToolUIPart);
  }

  /** Presses a button of a confirmation, and waits for the stream that the client then opens. */
  async answer(approved: boolean, part = this.tools.findLast(({ approval }) => approval)) {
    const requests = this.bodies.length;
    await this.addToolApprovalResponse({ id: part.approval.id, approved });
    await until(() => this.bodies.length > requests && ['ready', 'error'].includes(this.status));
  }

  /** The chunks of one response. */
  async chunks(index = -1) {
    const lines = (await this.bodies.at(index))
      .split('\n')
      .filter((line) => line.startsWith('data: {'));
    return lines.map((line) => JSON.parse(line.slice('data: '.length)));
  }
}

export function textOf(message): string {
  return (message?.parts ?? [])
    .flatMap(({ type, text }) => (type === 'text' ? text : []))
    .join('|');
}

/** What a page would draw of some messages. */
export function drawn(messages) {
  return messages.map(({ id, role, metadata, parts }) => ({
    id,
    role,
    metadata,
    parts: parts
      .filter(({ type }) => type !== 'step-start')
      .map(({ type, text, state, input, output, errorText, toolMetadata }) =>
        type === 'text' ? { text } : { type, state, input, output, errorText, toolMetadata },
      ),
  }));
}

export async function until(holds: () => unknown): Promise<void> {
  for (let tries = 0; !(await holds()); tries++) {
    if (tries > 3000) throw new Error(`This never held: ${String(holds)}`);
    await setTimeout(5);
  }
}

/** A promise that a test resolves. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}
