import { useState } from 'preact/hooks';
import type { HeldUp, RunTimeline } from '#core';
import { dateTime, duration } from '../data/format.js';
import { useApiEvent, useInterval, useResource } from '../data/hooks.js';
import { stepsOf } from '../data/timeline.js';
import { StatusBadge } from '../parts/badges.js';
import { Requester } from '../parts/call.js';
import { Decidable } from '../parts/decidable.js';
import { Icon } from '../parts/icon.js';
import { Fact, Heading, Loaded, Notice, Time } from '../parts/page.js';
import { Text } from '../parts/text.js';
import { UnknownCard } from '../parts/unknown-card.js';
import { Data } from '../parts/value.js';

const HELD_UP: Record<HeldUp['reason'], string> = {
  'unknown-operation': 'This server does not have the run’s operation.',
  'unknown-tool': 'This server does not have the tool of the run’s next call:',
  'newer-format': 'A later release of Toolgate has written to the run.',
};

export function Run({ id }: { id: string }) {
  const resource = useResource<RunTimeline>(`runs/${id}`);
  const status = resource.data?.status;
  const over = !status || ['completed', 'failed', 'cancelled'].includes(status);
  useInterval(() => over || resource.reload(), 3000);
  useApiEvent('changed', resource.reload);
  return (
    <>
      <Heading
        title={resource.data?.operationName ?? 'Run'}
        lead={<code class="copyable">{id}</code>}
      >
        {status && <StatusBadge status={status} />}
      </Heading>
      <Loaded resource={resource}>
        {({ unknownOutcome, ...run }) => (
          <>
            <Overview run={run} />
            {unknownOutcome && (
              <UnknownCard key={unknownOutcome.idempotencyKey} run={{ ...run, unknownOutcome }} />
            )}
            <Timeline run={run} />
            {run.approvals.map((approval) => (
              <Decidable key={approval.approvalId} approval={approval} />
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}

function Overview({ run }: { run: RunTimeline }) {
  const { usage, failure, heldUp } = run;
  return (
    <section class="card padded" aria-label="Overview">
      <dl class="facts">
        <Requester id={run.principalId} />
        <Fact label="Started">
          <Time at={run.createdAt} />
        </Fact>
        <Fact label="Elapsed">
          {duration(Date.parse(run.updatedAt) - Date.parse(run.createdAt))}
        </Fact>
        {!run.pruned && (
          <>
            <Fact label="Steps">{run.steps}</Fact>
            <Fact label="Tokens in">{usage.inputTokens.toLocaleString('en')}</Fact>
            <Fact label="Tokens out">{usage.outputTokens.toLocaleString('en')}</Fact>
            {usage.cost !== undefined && (
              <Fact label="Cost">
                {usage.cost.toLocaleString('en', { maximumSignificantDigits: 3 })}
              </Fact>
            )}
            <Fact label="Writes">{run.effects.length}</Fact>
          </>
        )}
      </dl>
      {run.pruned && (
        <Notice tone="plain">The transcript was pruned or erased. The evidence remains.</Notice>
      )}
      {heldUp && (
        <Notice tone="warn">
          {HELD_UP[heldUp.reason]}{' '}
          {heldUp.toolName && (
            <>
              <code>{heldUp.toolName}</code>.{' '}
            </>
          )}
          It waits for a server that can continue it.
          {heldUp.reason !== 'newer-format' && ' After a rename, list the old name in formerNames.'}
        </Notice>
      )}
      {failure && (
        <Notice tone="bad">
          {run.failureMessage}{' '}
          {failure.effectsMade ? 'A write was made, or may have been.' : 'No write was made.'}
        </Notice>
      )}
      {run.result !== undefined && <Data label="Result" value={run.result} />}
    </section>
  );
}

function Timeline({ run }: { run: RunTimeline }) {
  const [everything, setEverything] = useState(false);
  const steps = stepsOf(run).filter(({ routine }) => everything || !routine);
  return (
    <section class="card padded" aria-label="Timeline">
      <header class="card-heading">
        <h2>Timeline</h2>
        <label class="toggle">
          <input type="checkbox" checked={everything} onChange={() => setEverything(!everything)} />
          Show routine checks
        </label>
      </header>
      <ol class="timeline">
        {steps.map(({ time, icon, tone, title, subject, details, durationMs }) => (
          <li>
            <span class={`disc ${tone}`}>
              <Icon name={icon} />
            </span>
            <div>
              <strong>{title}</strong>{' '}
              {subject && (
                <code>
                  <Text>{subject}</Text>
                </code>
              )}
              <p class="hint">
                <Text>
                  {[durationMs !== undefined && `took ${duration(durationMs)}`, ...details]
                    .filter(Boolean)
                    .join(' · ')}
                </Text>
              </p>
            </div>
            <time dateTime={time} title={dateTime(time)}>
              +{duration(Math.max(0, Date.parse(time) - Date.parse(run.createdAt)))}
            </time>
          </li>
        ))}
      </ol>
    </section>
  );
}
