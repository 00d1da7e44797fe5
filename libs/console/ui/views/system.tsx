import { useState } from 'preact/hooks';
import type { HealthProblem, Revocation } from '#core';
import type { SystemStatus } from '../../src/api-types.js';
import { post } from '../data/api.js';
import { count } from '../data/format.js';
import { useLive, useResource } from '../data/hooks.js';
import { Badge } from '../parts/badges.js';
import { Confirm } from '../parts/confirm.js';
import { Heading, Loaded, Notice } from '../parts/page.js';

const PROBLEMS: Record<HealthProblem, string> = {
  starting: 'It is still starting.',
  'start-failed': 'It could not start. Its log says why.',
  'store-failing': 'Its store fails. Its log says why.',
  'store-slow': 'Its store does not answer in time.',
  'secret-revoked': 'Its secret has been revoked. Restart it with the new one.',
  'shutting-down': 'It is shutting down.',
};

export function System() {
  const status = useResource<SystemStatus>('system');
  useLive(status.reload, 10_000);
  return (
    <>
      <Heading
        title="System"
        lead="The replica that answered, and the secret of the whole store."
      />
      <Loaded resource={status}>
        {({ health, oldSecrets }) => (
          <>
            <section class="card padded upkeep" aria-label="Health">
              <div>
                <h2>
                  Health{' '}
                  {health.status === 'up' ? (
                    <Badge tone="good">Up</Badge>
                  ) : (
                    <Badge tone="bad">Down</Badge>
                  )}
                </h2>
                <p class="description">
                  {health.status === 'up'
                    ? 'Its store answers, and it takes runs.'
                    : PROBLEMS[health.reason]}
                </p>
              </div>
            </section>
            {oldSecrets !== undefined && <Secret oldSecrets={oldSecrets} />}
          </>
        )}
      </Loaded>
    </>
  );
}

function Secret({ oldSecrets }: { oldSecrets: number }) {
  const [done, setDone] = useState<Revocation>();
  return (
    <section class="card padded upkeep" aria-label="Secret">
      <div>
        <h2>Secret</h2>
        <p class="description">
          {oldSecrets === 0
            ? 'No earlier secret is believed.'
            : `A rotation is not finished: the store still believes ${count(oldSecrets, 'earlier secret')}.`}
        </p>
      </div>
      {oldSecrets > 0 && (
        <Confirm
          label="Revoke old secrets"
          title="Revoke every earlier secret?"
          subject="secret"
          look="danger"
          action={(reason) =>
            post<Revocation>('system/revoke-old-secrets', { reason }).then(setDone)
          }
        >
          <p>
            Any replica that does not have the new secret first stops working, and challenge tokens
            from before the rotation stop too. This cannot be undone.
          </p>
          <p>What is stored is kept. With many runs, moving it takes minutes.</p>
        </Confirm>
      )}
      <div class="result" role="status">
        {done && (
          <>
            <Notice tone="plain">
              Revoked {count(done.revoked, 'secret')}. Give your auditor the key that signs evidence
              now.
            </Notice>
            <div class="data">
              <div class="copyable text">{done.publicKey.trim()}</div>
            </div>
          </>
        )}
      </div>
    </section>
  );
}
