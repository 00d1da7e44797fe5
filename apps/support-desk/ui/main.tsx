import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { dollars } from '../src/shop/money.js';
import type { Order } from '../src/shop/order.js';
import { signIn } from './api.js';
import { Chat } from './chat.js';
import { ManagerButton } from './manager-button.js';
import './style.css';

type Shop = { model: string; orders: Order[] };

function App() {
  const [shop, setShop] = useState<Shop | 'signed-out'>();
  const [offline, setOffline] = useState(false);
  async function load(first?: Promise<unknown>) {
    try {
      await first;
      const response = await fetch('/api/shop');
      setShop(response.ok ? await response.json() : 'signed-out');
      setOffline(false);
    } catch {
      setOffline(true);
    }
  }
  useEffect(() => void load(), []);

  return (
    <>
      <header class="top">
        <h1>Demo coffee shop</h1>
        {typeof shop === 'object' && (
          <>
            <p class="muted">Signed in as the demo customer</p>
            <ManagerButton />
          </>
        )}
      </header>
      {offline && (
        <p class="offline" role="alert">
          The shop’s server cannot be reached.
        </p>
      )}
      {shop === 'signed-out' && (
        <main class="card sign-in">
          <h2>Choose a demo account</h2>
          <p class="muted">
            The accounts are made up and have no password. You can be both at once: the customer in
            this tab, the manager in another.
          </p>
          <button class="primary" onClick={() => load(signIn('customer'))}>
            Shop as the demo customer
          </button>
          <ManagerButton />
        </main>
      )}
      {typeof shop === 'object' && (
        <main class="desk">
          <Chat model={shop.model} onAnswered={load} />
          <Orders orders={shop.orders} />
        </main>
      )}
    </>
  );
}

function Orders({ orders }: { orders: Order[] }) {
  return (
    <section class="card orders" aria-label="Your orders">
      <h2>Your orders</h2>
      <ul>
        {orders.map(({ id, item, totalCents, refundedCents }) => (
          <li key={id}>
            <strong>{item}</strong>
            <span>{dollars(totalCents)}</span>
            <span class="muted">Order {id}</span>
            {refundedCents > 0 && <span class="refunded">{dollars(refundedCents)} refunded</span>}
          </li>
        ))}
      </ul>
    </section>
  );
}

render(<App />, document.getElementById('app')!);
