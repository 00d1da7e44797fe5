import { useContext, useId, useState } from 'preact/hooks';
import type { RunHeader } from '#core';
import type { ShownOutcome } from '../../src/api-types.js';
import { post } from '../data/api.js';
import { fromNow } from '../data/format.js';
import { useNow } from '../data/hooks.js';
import { Viewer } from '../data/viewer.js';
import { Badge } from './badges.js';
import { Arguments, Origin, Requester } from './call.js';
import { Confirm } from './confirm.js';
import { Fact, Time } from './page.js';
import { Prose, Text } from './text.js';
import { Verdict } from './verdict.js';

interface Props {
  run: RunHeader & { unknownOutcome: ShownOutcome };
  /** It is no longer in doubt. */
  gone?: boolean;
}

export function UnknownCard({ run, gone }: Props) {
  const { toolName, input, attempts, idempotencyKey, startedAt, error } = run.unknownOutcome;
  const titleId = useId();
  return (
    <article class="card call" aria-labelledby={titleId}>
      <div class="call-body">
        <header>
          <p class="call-source">
            <Badge tone="warn">Outcome unknown</Badge>
            <Origin {...run} />
          </p>
          <h2 id={titleId}>Did {toolName} take effect?</h2>
        </header>
        <dl class="facts">
          <Requester id={run.principalId} />
          {startedAt && (
            <Fact label="Started">
              <Time at={startedAt} />
            </Fact>
          )}
          <Fact label="Waiting since">
            <Time at={run.updatedAt} />
          </Fact>
          <Fact label="Attempts">{attempts}</Fact>
          <Fact label="Idempotency key">
            <code class="copyable">{idempotencyKey}</code>
          </Fact>
          {error && (
            <Fact label="Error">
              <code>
                <Text>{error.name}</Text>
              </code>{' '}
              <Prose>{error.message}</Prose>
            </Fact>
          )}
        </dl>
        {input !== undefined && <Arguments input={input} />}
      </div>
      <div class="call-side">
        <Settlement run={run} gone={gone} />
      </div>
    </article>
  );
}

function Settlement({ run: { workflowRunId, principalId, unknownOutcome }, gone }: Props) {
  const viewer = useContext(Viewer);
  const { toolName, idempotencyKey, settlesAt, permission } = unknownOutcome;
  const [happened, setHappened] = useState<boolean>();
  const [result, setResult] = useState('');
  const now = useNow(1000);
  const tooEarly = now < Date.parse(settlesAt);
  const settle = async (settlement: { happened: boolean; result?: string; reason: string }) => {
    await post(`runs/${workflowRunId}/settle`, { idempotencyKey, ...settlement });
    setHappened(settlement.happened);
  };

  if (happened !== undefined) {
    return (
      <Verdict tone="good" title="Settled" focus>
        Recorded: the write {happened ? 'happened' : 'did not happen'}.
      </Verdict>
    );
  }
  if (gone) {
    return (
      <Verdict tone="good" title="Settled">
        Someone else has said what happened, or the result has arrived.
      </Verdict>
    );
  }
  if (principalId === viewer.id || !viewer.permissions.includes(permission)) {
    return (
      <Verdict tone="warn" title="Waits for an operator">
        Someone with {permission}, other than its requester, can settle it.
      </Verdict>
    );
  }
  return (
    <>
      <div class="actions stacked">
        <Confirm
          label="It happened"
          title={`Record that ${toolName} happened?`}
          subject={idempotencyKey}
          action={(reason) => settle({ happened: true, result: result || undefined, reason })}
        >
          <p>The write counts as made, and is not repeated. This cannot be taken back.</p>
          <label>
            Result for the model, if you have one
            <textarea
              rows={2}
              value={result}
              onInput={(event) => setResult(event.currentTarget.value)}
            />
          </label>
        </Confirm>
        <Confirm
          label="It did not happen"
          title={`Record that ${toolName} did not happen?`}
          subject={idempotencyKey}
          disabled={tooEarly}
          action={(reason) => settle({ happened: false, reason })}
        >
          <p>
            The write counts as failed, so it may be made again. If it did happen, it would then be
            made twice. This cannot be taken back.
          </p>
        </Confirm>
      </div>
      {tooEarly && (
        <p class="hint">
          The write may still arrive. You can rule it out {fromNow(settlesAt, now - 2000)}.
        </p>
      )}
    </>
  );
}
