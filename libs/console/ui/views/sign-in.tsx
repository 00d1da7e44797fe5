import { useState } from 'preact/hooks';
import { token, usesBearerToken } from '../data/api.js';
import { Brand } from '../parts/brand.js';
import { Heading, Problem } from '../parts/page.js';

export function SignIn({ error }: { error?: Error }) {
  const [value, setValue] = useState('');
  function submit(event: Event) {
    event.preventDefault();
    if (usesBearerToken) token.set(value.trim().replace(/^bearer\s+/i, ''));
    location.reload();
  }
  return (
    <main class="gate">
      <form class="card padded" onSubmit={submit}>
        <Brand />
        <Heading
          title="Sign in"
          lead={
            usesBearerToken
              ? 'Paste an access token for this application. It stays in this tab.'
              : 'Sign in to the application, then reload this page.'
          }
        />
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
        <Problem error={error} />
        <button class="primary">{usesBearerToken ? 'Continue' : 'Reload'}</button>
      </form>
    </main>
  );
}
