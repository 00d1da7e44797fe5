import { useState } from 'react';
import { signIn } from './api.js';

export function ManagerButton() {
  const [failed, setFailed] = useState(false);
  const openConsole = () =>
    signIn('manager').then(
      () => (setFailed(false), open('/console', 'console')),
      () => setFailed(true),
    );
  return (
    <button onClick={openConsole}>
      {failed ? 'The server is away. Try again' : 'Open the console as the demo manager'}
    </button>
  );
}
