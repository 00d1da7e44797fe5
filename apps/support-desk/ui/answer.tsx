import { getToolName, isToolUIPart, type DynamicToolUIPart, type ToolUIPart } from 'ai';
import type { ChatCallMetadata } from 'toolgate/chat';
import type { Message } from './conversation.js';
import { ManagerButton } from './manager-button.js';

type Decide = (decision: { id: string; approved: boolean }) => unknown;

/** What a customer calls each write. A look-up is not shown. */
const WRITES: Partial<Record<string, string>> = { refund: 'Refund', cancel_order: 'Cancellation' };

/** Without `onDecide`, an open confirmation has no buttons. */
export function Answer({ message, onDecide }: { message: Message; onDecide?: Decide }) {
  const { status, notice, waitsFor } = message.metadata ?? {};
  // A call that waits for a person has a card that says so.
  const isShownByCard = status === 'waiting' && !waitsFor?.includes('outcome');
  return (
    <>
      {message.parts.map((part, index) => {
        if (isToolUIPart(part)) return <Call key={index} part={part} onDecide={onDecide} />;
        if (part.type !== 'text') return null;
        return (
          <p key={index} className="line">
            {part.text}
          </p>
        );
      })}
      {notice && !isShownByCard && (
        <p className={status === 'failed' ? 'notice problem' : 'notice'}>{notice}</p>
      )}
    </>
  );
}

function Call({ part, onDecide }: { part: ToolUIPart | DynamicToolUIPart; onDecide?: Decide }) {
  const name = WRITES[getToolName(part)];
  if (!name) return null;
  const { status, notice, summary = name, authority } = part.toolMetadata as ChatCallMetadata;

  if (part.state === 'approval-requested') {
    const { id } = part.approval;
    const isSuspect = authority?.some(({ traced }) => !traced);
    return (
      <div className="waiting question" role="group" aria-label={summary}>
        <strong>{summary}?</strong>
        <p className={isSuspect ? 'warning' : undefined}>{notice}</p>
        {onDecide && (
          <div className="actions">
            <button
              className={isSuspect ? undefined : 'primary'}
              onClick={() => onDecide({ id, approved: true })}
            >
              Yes, go ahead
            </button>
            <button onClick={() => onDecide({ id, approved: false })}>No, leave it</button>
          </div>
        )}
      </div>
    );
  }
  if (status === 'waiting') {
    return (
      <div className="waiting">
        <strong>Waiting for a manager</strong>
        <p>You can keep writing, or close this page. The answer will be here.</p>
        <ManagerButton />
      </div>
    );
  }
  if (part.state === 'approval-responded') return <p className="notice">{summary}</p>;
  return (
    <p className={status === 'done' ? 'notice done' : 'notice'}>
      {summary}: {notice}
    </p>
  );
}
