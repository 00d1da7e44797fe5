import { useEffect, useRef, useState } from 'preact/hooks';
import { SUGGESTIONS } from '../src/support/suggestions.js';
import { ManagerButton } from './manager-button.js';
import { useChat } from './use-chat.js';

export function Chat({ model, onAnswered }: { model: string; onAnswered: () => void }) {
  const { lines, waiting, streaming, send, reset } = useChat(onAnswered);
  const [draft, setDraft] = useState('');
  const log = useRef<HTMLDivElement>(null);
  const busy = streaming || waiting !== undefined;
  useEffect(() => {
    log.current?.scrollTo(0, log.current.scrollHeight);
  }, [lines]);

  function submit(event: Event) {
    event.preventDefault();
    if (busy || !draft.trim()) return;
    void send(draft);
    setDraft('');
  }

  return (
    <section class="card chat" aria-label="Support chat">
      <header>
        <div>
          <h2>Support</h2>
          <p class="muted">Answered by {model}.</p>
        </div>
        <button disabled={streaming} onClick={reset}>
          New chat
        </button>
      </header>
      <div class="log" role="log" aria-busy={streaming} tabIndex={0} ref={log}>
        {lines.length === 0 && (
          <p class="muted welcome">Ask about an order, or try a suggestion below.</p>
        )}
        {lines.map(({ from, text }) => (
          <p class={`line ${from}`}>{text}</p>
        ))}
        {waiting && (
          <div class="waiting">
            <strong>Waiting for a manager</strong>
            <p>
              Nothing has been paid yet. You can restart the server now: the answer will still
              arrive here.
            </p>
            <ManagerButton />
          </div>
        )}
      </div>
      <div class="suggestions">
        {SUGGESTIONS.map(({ message }) => (
          <button aria-disabled={busy} onClick={() => busy || send(message)}>
            {message}
          </button>
        ))}
      </div>
      <form onSubmit={submit}>
        <input
          aria-label="Message"
          placeholder="Write a message"
          maxLength={2000}
          value={draft}
          onInput={(event) => setDraft(event.currentTarget.value)}
        />
        <button class="primary" aria-disabled={busy}>
          Send
        </button>
      </form>
    </section>
  );
}
