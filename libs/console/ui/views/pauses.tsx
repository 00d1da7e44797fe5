import { useContext, useId, useState } from 'preact/hooks';
import type { Pause } from '#core';
import type { Pauses as Listed } from '../../src/api-types.js';
import { post } from '../data/api.js';
import { useLive, useResource } from '../data/hooks.js';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { Badge } from '../parts/badges.js';
import { Confirm } from '../parts/confirm.js';
import { Empty, Fact, Heading, Loaded, Time } from '../parts/page.js';
import { Prose, Text } from '../parts/text.js';
import { Verdict } from '../parts/verdict.js';

type Scope = Pick<Pause, 'toolName' | 'tenantId'>;

const nameOf = ({ toolName = 'all writes', tenantId }: Scope) =>
  `${toolName} for ${tenantId === undefined ? 'everyone' : `tenant ${tenantId}`}`;

export function Pauses() {
  const resource = useResource<Listed>('pauses');
  useLive(resource.reload);
  return (
    <>
      <Heading title="Pauses" lead="Stop writes on every replica, until you lift the pause." />
      <Loaded resource={resource}>
        {({ items, toolNames }) => (
          <>
            <NewPause toolNames={toolNames} />
            {items.map((pause) => (
              <PauseCard key={pause.workflowRunId} pause={pause} />
            ))}
            {items.length === 0 && (
              <Empty icon="check" title="Nothing is paused">
                Writes run as policy allows.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function NewPause({ toolNames }: Pick<Listed, 'toolNames'>) {
  const viewer = useContext(Viewer);
  const [tool, setTool] = useState('');
  const [tenant, setTenant] = useState('');
  const scope = {
    toolName: tool || undefined,
    tenantId: viewer.tenantId ?? (tenant.trim() || undefined),
  };
  return (
    <section class="card padded" aria-label="New pause">
      <div class="look-up new-pause">
        <label>
          Tool
          <select value={tool} onChange={(event) => setTool(event.currentTarget.value)}>
            <option value="">All writes</option>
            {toolNames.map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
        {viewer.tenantId === undefined && (
          <label>
            Tenant
            <input
              value={tenant}
              placeholder="Everyone"
              onInput={(event) => setTenant(event.currentTarget.value)}
            />
          </label>
        )}
        <Confirm
          label="Pause"
          title={`Pause ${nameOf(scope)}?`}
          subject={nameOf(scope)}
          look="danger"
          action={(reason) => post('pause', { ...scope, reason })}
        >
          <p>No such write starts from now on. Those under way finish, and reads go on.</p>
          <p>
            Approved calls, and runs that have already written, wait. For a new call, the model is
            told that the tool is unavailable.
          </p>
        </Confirm>
      </div>
    </section>
  );
}

function PauseCard({ pause }: { pause: Pause }) {
  const viewer = useContext(Viewer);
  const { toolName, tenantId, byTenant, pausedBy, pausedAt, reason } = pause;
  const titleId = useId();
  const name = nameOf(pause);
  return (
    <article class="card call" aria-labelledby={titleId}>
      <div class="call-body">
        <header>
          <p class="call-source">
            <Badge tone="warn">Paused</Badge>
            {viewer.areas.includes('runs') && (tenantId ?? viewer.tenantId) === viewer.tenantId && (
              <a href={hrefOf('runs', { status: 'paused' })}>Runs that wait</a>
            )}
          </p>
          <h2 id={titleId}>
            <Text>{toolName ? name : `A${name.slice(1)}`}</Text>
          </h2>
        </header>
        <dl class="facts">
          <Fact label="Paused by">
            <Text>{pausedBy}</Text>
          </Fact>
          <Fact label="Since">
            <Time at={pausedAt} relative />
          </Fact>
          {reason && (
            <Fact label="Reason">
              <Prose>{reason}</Prose>
            </Fact>
          )}
        </dl>
      </div>
      <div class="call-side">
        {byTenant || viewer.tenantId === undefined ? (
          <div class="actions stacked">
            <Confirm
              label="Unpause"
              title={`Unpause ${name}?`}
              subject={name}
              action={(why) => post('unpause', { toolName, tenantId, reason: why })}
            >
              <p>
                The calls that wait are made within moments, unless another pause covers them.
                Cancel first any run that must not go on.
              </p>
            </Confirm>
          </div>
        ) : (
          <Verdict tone="warn" title="Set from outside your tenant">
            Only an operator of the whole application can lift it.
          </Verdict>
        )}
      </div>
    </article>
  );
}
