import { useContext } from 'preact/hooks';
import type { RunStory } from '#core';
import type { RunStanding } from '../../src/api-types.js';
import { useLive, useResource } from '../data/hooks.js';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { Notice, Problem } from './page.js';
import { AcknowledgeButton, CancelButton, ConflictText, ContinueButton } from './run-buttons.js';
import { Text } from './text.js';

/** For the top of a run's page: its conflicts, what it waits for, and what the viewer can do to it. */
export function RunControls({ run }: { run: RunStory }) {
  const { areas } = useContext(Viewer);
  const { workflowRunId, status } = run;
  const { data, error, reload } = useResource<RunStanding>(`runs/${workflowRunId}/attention`);
  useLive(reload);
  if (!data) return <Problem error={error} retry={reload} />;

  const conflicts = data.items.flatMap((item) => (item.kind === 'conflict' ? item.conflicts : []));
  const isStopped = data.items.some(({ kind }) => kind === 'stopped');
  const isOpen = !['completed', 'failed', 'cancelled'].includes(status);
  const mayAct = areas.includes('act') && run.heldUp?.reason !== 'newer-format';
  const canContinue = ['interrupted', 'ready', 'unknown'].includes(status) && !run.pruned;
  const hasButtons = mayAct && (isOpen || isStopped);
  return (
    <>
      {conflicts.length > 0 && (
        <section class="card padded conflict" role="alert" aria-label="Conflict">
          <h2>A late result contradicts the settlement</h2>
          {conflicts.map((conflict) => (
            <p>
              <ConflictText conflict={conflict} />
            </p>
          ))}
          {mayAct && (
            <div class="run-actions">
              <AcknowledgeButton run={run} kind="conflict" />
            </div>
          )}
        </section>
      )}
      {(hasButtons || status === 'paused' || data.waitsFor.length > 0) && (
        <section class="card padded" aria-label="Actions">
          {data.waitsFor.map((wait) => (
            <Waiting key={wait.approvalId} {...wait} />
          ))}
          {status === 'paused' && (
            <Notice tone="warn">
              Its next write is paused. It goes on by itself when the pause is lifted.{' '}
              {areas.includes('pause') && <a href={hrefOf('pauses')}>See the pauses</a>}
            </Notice>
          )}
          {hasButtons && (
            <div class="run-actions">
              {canContinue && <ContinueButton run={run} />}
              {isStopped && <AcknowledgeButton run={run} kind="stopped" />}
              {isOpen && <CancelButton run={run} />}
            </div>
          )}
        </section>
      )}
    </>
  );
}

function Waiting(wait: RunStanding['waitsFor'][number]) {
  const { approvalId, kind, toolName, permissions, mayOpen } = wait;
  return (
    <Notice tone="warn">
      <code>{toolName}</code> waits for{' '}
      {kind === 'confirmation' ? (
        'its requester to confirm it'
      ) : (
        <>
          an approver with <Text>{permissions.join(' and ')}</Text>
        </>
      )}
      . {mayOpen && <a href={hrefOf(`approvals/${approvalId}`)}>Go to the {kind}</a>}
    </Notice>
  );
}
