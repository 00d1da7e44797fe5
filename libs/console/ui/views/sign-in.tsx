import { useState } from 'preact/hooks';
import { signInUrl, token, usesBearerToken } from '../data/api.js';
import { rememberRoute } from '../data/router.js';
import { Brand } from '../parts/brand.js';
import { Heading, Problem } from '../parts/page.js';

const LEAD = usesBearerToken
  ? 'Paste an access token for this application. It stays in this tab.'
  : signInUrl
    ? 'The console is open to people who are signed in to the application.'
    : 'Sign in to the application, then reload this page.';
const REFUSED = new Error(
  `Your ${usesBearerToken ? 'token' : 'session'} has expired or was not accepted.`,
);

export function SignIn({ refused = false }: { refused?: boolean }) {
  const [value, setValue] = useState('');
  function submit(event: Event) {
    event.preventDefault();
    if (usesBearerToken) token.set(value.trim().replace(/^bearer\s+/i, ''));
    if (!signInUrl) return location.reload();
    rememberRoute();
    location.assign(signInUrl);
  }
  return (
    <main class="gate">
      <form class="card padded" onSubmit={submit}>
        <Brand />
        <Heading title="Sign in" lead={LEAD} />
        {usesBearerToken && (
          <label>
            Access token
            <input
              type="password"
              required
              pattern="[ -~]+"
              autocomplete="off"
              value={value}
              onInput={(event) => setValue(event.currentTarget.value)}
            />
          </label>
        )}
        <Problem error={refused ? REFUSED : undefined} />
        <button class="primary">
          {usesBearerToken ? 'Continue' : signInUrl ? 'Sign in' : 'Reload'}
        </button>
      </form>
    </main>
  );
}
