import { useEffect, useState } from 'react';
import { dollars } from '../src/shop/money.js';
import type { Shop } from './api.js';
import { Chat } from './chat.js';

const chatInAddress = () => /^#([\w-]{1,100})$/.exec(location.hash)?.[1];

/** The open chat is the one in the address, or else the latest. The browser stores nothing. */
export function Desk({ shop, onChange }: { shop: Shop; onChange: () => void }) {
  const [chatId, setChatId] = useState(
    () => chatInAddress() ?? shop.chats[0]?.conversationId ?? crypto.randomUUID(),
  );
  useEffect(() => {
    history.replaceState(null, '', `#${chatId}`);
    const follow = () => setChatId(chatInAddress() ?? chatId);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, [chatId]);

  return (
    <main className="desk">
      <section className="card chat" aria-label="Support chat">
        <header>
          <div>
            <h2>Support</h2>
            <p className="muted">Answered by {shop.model}.</p>
          </div>
          <button onClick={() => (location.hash = crypto.randomUUID())}>New chat</button>
        </header>
        <Chat key={chatId} id={chatId} onChange={onChange} />
      </section>
      <aside>
        <Orders orders={shop.orders} />
        {shop.chats.length > 0 && <Chats chats={shop.chats} openId={chatId} />}
      </aside>
    </main>
  );
}

function Orders({ orders }: Pick<Shop, 'orders'>) {
  return (
    <section className="card orders" aria-label="Your orders">
      <h2>Your orders</h2>
      <ul>
        {orders.map(({ id, item, status, totalCents, refundedCents, giftCards, notes }) => (
          <li key={id}>
            <strong>{item}</strong>
            <span>{dollars(totalCents)}</span>
            <span className="muted">
              Order {id}, {status}
            </span>
            {refundedCents > 0 && (
              <span className="refunded">{dollars(refundedCents)} refunded</span>
            )}
            {giftCards && <span className="muted wide">Credited to gift card {giftCards}</span>}
            {notes && (
              <span className="muted wide">
                Notes: <q>{notes}</q>
              </span>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}

function Chats({ chats, openId }: Pick<Shop, 'chats'> & { openId: string }) {
  return (
    <nav className="card chats" aria-label="Your chats">
      <h2>Your chats</h2>
      <ul>
        {chats.map(({ conversationId, title }) => (
          <li key={conversationId}>
            <a href={`#${conversationId}`} aria-current={conversationId === openId}>
              {title}
            </a>
          </li>
        ))}
      </ul>
    </nav>
  );
}
