import { useContext, useState } from 'preact/hooks';
import type { Erasure as Report } from '#core';
import { post } from '../data/api.js';
import { count } from '../data/format.js';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { Confirm } from '../parts/confirm.js';
import { Heading, Notice } from '../parts/page.js';
import { Text } from '../parts/text.js';

const MAX_LISTED = 50;

export function Erasure() {
  const { tenantId } = useContext(Viewer);
  return (
    <>
      <Heading
        title="Erasure"
        lead="Deletes transcripts, conversations, cached answers, stored results and undelivered events. Evidence and usage stay, with their ids."
      />
      <OnePerson />
      {tenantId !== undefined && <WholeTenant tenantId={tenantId} />}
    </>
  );
}

function OnePerson() {
  const [typed, setTyped] = useState('');
  const [done, setDone] = useState<Report>();
  const principalId = typed.trim();
  return (
    <section class="card padded upkeep" aria-label="One person">
      <h2>One person</h2>
      <label>
        Their id
        <input
          value={typed}
          autocomplete="off"
          onInput={(event) => (setTyped(event.currentTarget.value), setDone(undefined))}
        />
      </label>
      <Confirm
        label="Erase data"
        title="Erase this person's data?"
        subject={principalId}
        look="danger"
        disabled={!principalId}
        action={(reason) =>
          post<Report>('erasures/principal', { principalId, reason }).then(setDone)
        }
      >
        <p>
          The data of <Text>{principalId}</Text> is deleted. This cannot be undone.
        </p>
      </Confirm>
      <Result report={done} />
    </section>
  );
}

function WholeTenant({ tenantId }: { tenantId: string }) {
  const [typed, setTyped] = useState('');
  const [done, setDone] = useState<Report>();
  const erase = async (reason: string) => {
    setDone(await post<Report>('erasures/tenant', { tenantId: typed, reason }));
    setTyped('');
  };
  return (
    <section class="card padded upkeep" aria-label="Everyone">
      <div>
        <h2>Everyone</h2>
        <p class="description">
          All the data of the tenant <Text>{tenantId}</Text>. With many runs, this takes minutes.
        </p>
      </div>
      <Confirm
        label="Erase all"
        title="Erase the whole tenant's data?"
        subject={tenantId}
        look="danger"
        action={erase}
      >
        <p>
          The data of everyone in <Text>{tenantId}</Text> is deleted. This cannot be undone.
        </p>
        <label>
          Type the tenant's id
          <input
            value={typed}
            autocomplete="off"
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
      </Confirm>
      <Result report={done} />
    </section>
  );
}

function Result({ report }: { report: Report | undefined }) {
  const { areas } = useContext(Viewer);
  const { erased = 0, unfinished = [] } = report ?? {};
  return (
    <div class="result" role="status">
      {report && (
        <Notice tone="plain">
          {erased > 0 ? `Erased ${count(erased, 'run')}.` : 'No ended run was left to erase.'}
        </Notice>
      )}
      {unfinished.length > 0 && (
        <>
          <Notice tone="warn">
            Not ended, and so not erased: {count(unfinished.length, 'run')}. Cancel or settle each,
            and erase again.
          </Notice>
          <ul>
            {unfinished.slice(0, MAX_LISTED).map((id) => (
              <li key={id}>
                <code>{areas.includes('runs') ? <a href={hrefOf(`runs/${id}`)}>{id}</a> : id}</code>
              </li>
            ))}
          </ul>
        </>
      )}
    </div>
  );
}
