import './no-eval.js';
import { useCallback, useState } from 'react';
import { createRoot } from 'react-dom/client';
import { readShop, SignedOut, signIn, type Shop } from './api.js';
import { Desk } from './desk.js';
import { ManagerButton } from './manager-button.js';
import './style.css';
import { usePolling } from './use-polling.js';

function App() {
  const [shop, setShop] = useState<Shop | 'signed-out'>();
  const [offline, setOffline] = useState(false);
  const load = useCallback(async () => {
    try {
      setShop(await readShop());
      setOffline(false);
    } catch (error) {
      if (error instanceof SignedOut) setShop('signed-out');
      setOffline(!(error instanceof SignedOut));
    }
  }, []);
  const refresh = useCallback(() => void load(), [load]);
  // A refund can be paid at any time, from a chat that is not open.
  usePolling(load);

  return (
    <>
      <header className="top">
        <h1>Demo coffee shop</h1>
        {typeof shop === 'object' && (
          <>
            <p className="muted">Signed in as the demo customer</p>
            <ManagerButton />
          </>
        )}
      </header>
      {offline && (
        <p className="offline" role="alert">
          The shop’s server cannot be reached. We keep trying.
        </p>
      )}
      {shop === 'signed-out' && (
        <main className="card sign-in">
          <h2>Choose a demo account</h2>
          <p className="muted">
            The accounts are made up and have no password. You can be both at once: the customer in
            this tab, the manager in another.
          </p>
          <button className="primary" onClick={() => signIn('customer').then(load, load)}>
            Shop as the demo customer
          </button>
          <ManagerButton />
        </main>
      )}
      {typeof shop === 'object' && <Desk shop={shop} onChange={refresh} />}
    </>
  );
}

createRoot(document.getElementById('app')!).render(<App />);
