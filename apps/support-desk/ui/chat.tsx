import { useChat } from '@ai-sdk/react';
import { useCallback, useEffect, useRef, useState, type SubmitEvent } from 'react';
import { SUGGESTIONS } from '../src/support/suggestions.js';
import { Answer } from './answer.js';
import { stop } from './api.js';
import { catchUp, isUnderWay, openConversation } from './conversation.js';
import type { Conversation, Message } from './conversation.js';
import { usePolling } from './use-polling.js';

/** Give it the chat's id as its key. */
export function Chat({ id, onChange }: { id: string; onChange: () => void }) {
  const [chat, setChat] = useState<Conversation>();
  usePolling(
    useCallback(
      async () => (chat ? catchUp(chat) : setChat(await openConversation(id))),
      [chat, id],
    ),
  );
  // This closes the connection. The run goes on, and is there when the chat is opened again.
  useEffect(() => () => void chat?.stop(), [chat]);
  return chat ? (
    <OpenChat chat={chat} onChange={onChange} />
  ) : (
    <p className="muted welcome">Loading…</p>
  );
}

const textOf = ({ parts }: Message) =>
  parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

function OpenChat({ chat, onChange }: { chat: Conversation; onChange: () => void }) {
  const { messages, status } = useChat({ chat });
  const [draft, setDraft] = useState('');
  const log = useRef<HTMLDivElement>(null);
  const input = useRef<HTMLInputElement>(null);
  const last = messages.at(-1);
  const underWay = messages.findLast(isUnderWay);
  const busy = status === 'submitted' || status === 'streaming' || underWay !== undefined;
  const unsent = !busy && last?.role === 'user' ? last : undefined;

  useEffect(() => onChange(), [busy, onChange]);

  /** With its first `id`, a message that did arrive is not taken twice. */
  function send(text: string, id?: string) {
    if (busy) return;
    if (unsent) chat.messages = messages.slice(0, -1);
    log.current?.scrollTo(0, log.current.scrollHeight);
    void chat.sendMessage({ id, role: 'user', parts: [{ type: 'text', text }] });
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (busy || !draft.trim()) return;
    send(draft);
    setDraft('');
  }

  async function decide(decision: { id: string; approved: boolean }) {
    // The button that was pressed is about to go, and the keyboard's place would go with it.
    log.current?.focus();
    await chat.addToolApprovalResponse(decision);
    await chat.sendMessage();
  }

  function stopAnswer() {
    input.current?.focus();
    // If the server is away, the page says so already.
    stop(chat.id, underWay?.id).catch(() => {});
  }

  return (
    <>
      <div className="log" role="log" aria-busy={busy} tabIndex={0} ref={log}>
        <div>
          {!last && <p className="muted welcome">Ask about an order, or try a suggestion below.</p>}
          {messages.map((message) =>
            message.role === 'user' ? (
              <p key={message.id} className="line customer">
                {textOf(message)}
              </p>
            ) : (
              <Answer key={message.id} message={message} onDecide={busy ? undefined : decide} />
            ),
          )}
          {busy && <p className="notice working">Working on it…</p>}
          {unsent && (
            <p className="notice problem">
              This message has not been answered.
              <button onClick={() => send(textOf(unsent), unsent.id)}>Send it again</button>
            </p>
          )}
        </div>
      </div>
      <div className="suggestions">
        {SUGGESTIONS.map(({ message }) => (
          <button key={message} aria-disabled={busy} onClick={() => send(message)}>
            {message}
          </button>
        ))}
      </div>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          placeholder="Write a message"
          maxLength={2000}
          ref={input}
          value={draft}
          onChange={(event) => setDraft(event.currentTarget.value)}
        />
        {busy && (
          <button type="button" onClick={stopAnswer}>
            Stop
          </button>
        )}
        <button className="primary" aria-disabled={busy}>
          Send
        </button>
      </form>
    </>
  );
}
