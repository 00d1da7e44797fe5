import { useContext, useState } from 'preact/hooks';
import { Viewer } from './viewer.js';

const PREFIX = 'toolgate.draft:';

/** Text that is not sent yet. It outlives its view and a new sign-in, but only for its writer. */
export function useDraft(name: string): [string, (text: string) => void] {
  const { id, tenantId } = useContext(Viewer);
  const key = PREFIX + JSON.stringify([tenantId, id, name]);
  const [typed, setTyped] = useState<{ key: string; text: string }>();
  const write = (text: string) => {
    setTyped({ key, text });
    if (text) sessionStorage.setItem(key, text);
    else sessionStorage.removeItem(key);
  };
  return [typed?.key === key ? typed.text : (sessionStorage.getItem(key) ?? ''), write];
}

export function forgetDrafts(): void {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
