import { useContext, useState } from 'preact/hooks';
import type { HeldUp, RunStory, StoryContent } from '#core';
import { duration } from '../data/format.js';
import { useApiEvent, useInterval, useResource } from '../data/hooks.js';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { StatusBadge } from '../parts/badges.js';
import { Decidable } from '../parts/decidable.js';
import { Fact, Heading, Loaded, Notice, Time } from '../parts/page.js';
import { RunControls } from '../parts/run-controls.js';
import { CallStory, Said } from '../parts/story-call.js';
import { Steps } from '../parts/story-steps.js';
import { Text } from '../parts/text.js';
import { UnknownCard } from '../parts/unknown-card.js';

const HELD_UP: Record<HeldUp['reason'], string> = {
  'unknown-operation': 'This server does not have the run’s operation.',
  'unknown-tool': 'This server does not have the tool of the run’s next call:',
  'newer-format': 'A later release of Toolgate has written to the run.',
};

export function Run({ id }: { id: string }) {
  const mayRead = useContext(Viewer).areas.includes('content');
  const resource = useResource<RunStory>(mayRead ? `runs/${id}/content` : `runs/${id}`);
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
        {(run) => (
          <>
            <RunControls run={run} />
            <Overview run={run} />
            {run.content && <Exchange content={run.content} />}
            {run.content && <OpenQuestions run={run} content={run.content} />}
            {run.calls.map((call) => (
              <CallStory key={call.call} call={call} run={run} />
            ))}
            <Timeline run={run} />
            <Views views={run.views} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Overview({ run }: { run: RunStory }) {
  const { usage, heldUp, whyStopped, principalId, effects, status } = run;
  const hasEnded = ['failed', 'cancelled', 'interrupted'].includes(status);
  // Evidence can be added long after a run has ended.
  const reachedAt =
    run.evidence.findLast(({ family, event }) => family === 'run' && event === status)?.time ??
    run.updatedAt;
  const isReadable = !run.pruned && heldUp?.reason !== 'newer-format';
  return (
    <section class="card padded" aria-label="Overview">
      <dl class="facts">
        <Fact label="Requester">
          {principalId === undefined ? (
            'Anonymous'
          ) : (
            <a href={hrefOf('runs', { requester: principalId })} title="All their runs">
              <Text>{principalId}</Text>
            </a>
          )}
        </Fact>
        <Fact label="Started">
          <Time at={run.createdAt} />
        </Fact>
        <Fact label="Elapsed">{duration(Date.parse(reachedAt) - Date.parse(run.createdAt))}</Fact>
        {isReadable && (
          <>
            <Fact label="Steps">{run.steps}</Fact>
            <Fact label="Tokens in">{usage.inputTokens.toLocaleString('en')}</Fact>
            <Fact label="Tokens out">{usage.outputTokens.toLocaleString('en')}</Fact>
            {usage.cost !== undefined && (
              <Fact label="Cost">
                {usage.cost.toLocaleString('en', { maximumSignificantDigits: 3 })}
              </Fact>
            )}
          </>
        )}
        <Fact label="Writes">{effects.length}</Fact>
      </dl>
      {(hasEnded || whyStopped) && (
        <Notice tone={status === 'failed' ? 'bad' : 'warn'}>
          {whyStopped ?? 'The run was cancelled.'}{' '}
          {hasEnded ? whatWasWritten(effects) : 'It will be tried again.'}
        </Notice>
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
      {run.gone && <Notice tone="plain">{run.gone}</Notice>}
      {isReadable && !run.content && (
        <Notice tone="plain">
          The request, arguments, results and answer are not shown. They need the permission to read
          content, which is <code>toolgate.content.reveal</code> unless the application names
          another.
        </Notice>
      )}
    </section>
  );
}

function whatWasWritten(effects: RunStory['effects']): string {
  if (effects.length === 0) return 'No write was made.';
  const each = effects.map(
    ({ toolName, status }) =>
      `${toolName} ${status === 'done' ? 'was made' : 'may have been made'}`,
  );
  return `Before that, ${[...new Set(each)].join(', and ')}.`;
}

function Exchange({ content }: { content: StoryContent }) {
  const { request, typed, attachments, answer } = content;
  return (
    <section class="card padded" aria-label="Request and answer">
      {typed !== undefined && <Said label="What the requester typed" value={typed} />}
      {request === undefined ? (
        <p class="hint">There is no request to show. The run was not started by a message.</p>
      ) : (
        <Said label="Request" value={request} />
      )}
      {attachments.length > 0 && (
        <p class="hint">
          Attached, and not shown:{' '}
          <Text>{attachments.map((each) => each.filename ?? each.mediaType).join(', ')}</Text>
        </p>
      )}
      {answer !== undefined && <Said label="Answer" value={answer} />}
    </section>
  );
}

/** What the run waits for, as those who decide it see it. */
function OpenQuestions({ run, content }: { run: RunStory; content: StoryContent }) {
  const { unknownOutcome, approvals } = content;
  return (
    <>
      {unknownOutcome && (
        <UnknownCard key={unknownOutcome.idempotencyKey} run={{ ...run, unknownOutcome }} />
      )}
      {approvals
        .filter(({ status }) => status === 'pending')
        .map((approval) => (
          <Decidable key={approval.approvalId} approval={approval} />
        ))}
    </>
  );
}

function Timeline({ run }: { run: RunStory }) {
  const [everything, setEverything] = useState(false);
  // What was said about a call is on its card.
  const steps = run.timeline
    .filter(({ routine }) => everything || !routine)
    .map((step) => (step.call === undefined ? step : { ...step, words: [], changes: [] }));
  return (
    <section class="card padded" aria-label="Timeline">
      <header class="card-heading">
        <h2>Timeline</h2>
        <label class="toggle">
          <input type="checkbox" checked={everything} onChange={() => setEverything(!everything)} />
          Show routine checks
        </label>
      </header>
      <Steps steps={steps} since={run.createdAt} />
    </section>
  );
}

function Views({ views }: Pick<RunStory, 'views'>) {
  if (views.length === 0) return null;
  return (
    <section class="card padded" aria-label="Views">
      <div>
        <h2>Who has seen the content</h2>
        <p class="description">Each view is recorded as evidence.</p>
      </div>
      <ul class="viewers">
        {views.map(({ viewerId, time }) => (
          <li>
            <Text>{viewerId}</Text> <Time at={time} />
          </li>
        ))}
      </ul>
    </section>
  );
}
