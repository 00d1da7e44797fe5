import type { ComponentChildren } from 'preact';
import { useContext, useId, useRef, useState } from 'preact/hooks';
import type { Approval } from '#core';
import { ApiError, get, post } from '../data/api.js';
import { words } from '../data/format.js';
import { useAction } from '../data/hooks.js';
import { Viewer } from '../data/viewer.js';
import { RiskBadge } from './badges.js';
import { Arguments, Origin, Requester } from './call.js';
import { Icon } from './icon.js';
import { Fact, Notice, Problem, Time } from './page.js';
import { Text } from './text.js';
import { Verdict } from './verdict.js';

export function ApprovalCard({
  approval,
  children,
}: {
  approval: Approval;
  children: ComponentChildren;
}) {
  const { summary, toolName, quorum, decisions, expiresAt, status } = approval;
  const titleId = useId();
  return (
    <article class="card call" aria-labelledby={titleId}>
      <div class="call-body">
        <header>
          <p class="call-source">
            <RiskBadge risk={approval.risk} />
            <code>{toolName}</code>
            <Origin {...approval} />
          </p>
          <h2 id={titleId}>
            <Text>{summary ?? `Call ${toolName}`}</Text>
          </h2>
        </header>
        <dl class="facts">
          <Requester id={approval.requesterId} />
          <Fact label="Requested">
            <Time at={approval.requestedAt} />
          </Fact>
          {status === 'pending' && (
            <Fact label="Expires">{expiresAt ? <Time at={expiresAt} /> : 'Never'}</Fact>
          )}
          <Fact label="Approvals">
            {decisions.filter(({ approved }) => approved).length} of {quorum}
          </Fact>
        </dl>
        <Arguments input={approval.input} summary={summary} />
        {approval.reasons.map((reason) => (
          <Notice tone="plain" key={reason}>
            <Text>{reason}</Text>
          </Notice>
        ))}
        {approval.exceededLimits.map((limit) => (
          <Notice tone="warn" key={limit}>
            This call goes over the limit <strong>{limit}</strong>.
          </Notice>
        ))}
        {approval.permissionsAsOf === 'request' && status === 'pending' && (
          <Notice tone="warn">
            The requester’s permissions date from the request and will not be read again. Check that
            they still have them.
          </Notice>
        )}
        {decisions.map(({ approverId, approved, note, decidedAt }) => (
          <p class="vote" key={`${approverId} ${approved}`}>
            <strong>
              <Text>{approverId}</Text>
            </strong>{' '}
            {approved ? 'approved' : 'rejected'} <Time at={decidedAt} />
            {note && (
              <q>
                <Text>{note}</Text>
              </q>
            )}
          </p>
        ))}
      </div>
      <div class="call-side">{children}</div>
    </article>
  );
}

const CONSEQUENCES = {
  pending: 'It runs once enough people have approved.',
  approved: 'The run goes on with exactly this call.',
  rejected: 'The call does not run, and the model is told why.',
  expired: 'Nobody decided in time, so the call does not run.',
  cancelled: 'The run ended before a decision.',
};

export function ApprovalVerdict({
  approval: { status },
  focus,
}: {
  approval: Approval;
  focus?: boolean;
}) {
  const tones = {
    pending: 'warn',
    approved: 'good',
    rejected: 'bad',
    expired: 'plain',
    cancelled: 'plain',
  } as const;
  return (
    <Verdict tone={tones[status]} title={words(status)} focus={focus}>
      {CONSEQUENCES[status]}
    </Verdict>
  );
}

/** A card with the means to decide. It stays where it is afterwards, and shows what was decided. */
export function DecidableApproval({ initial }: { initial: Approval }) {
  const viewer = useContext(Viewer);
  const [approval, setApproval] = useState(initial);
  const field = useRef<HTMLTextAreaElement>(null);
  const { busy, error, run } = useAction();
  const path = `approvals/${approval.approvalId}`;
  const hintId = useId();
  const decide = (verb: 'approve' | 'reject', body: object) =>
    run(async () => {
      try {
        setApproval(await post<Approval>(`${path}/${verb}`, body));
      } catch (refusal) {
        // Someone else was first, or time ran out.
        if (refusal instanceof ApiError && [409, 410].includes(refusal.status))
          setApproval(await get<Approval>(path));
        throw refusal;
      }
    });
  const open =
    approval.status === 'pending' &&
    !approval.decisions.some(({ approverId }) => approverId === viewer.id);

  return (
    <ApprovalCard approval={approval}>
      {open ? (
        <>
          <label>
            Comment
            <textarea rows={3} maxLength={2000} ref={field} aria-describedby={hintId} />
          </label>
          <p class="hint" id={hintId}>
            Optional. If you reject, the model is given it as the reason.
          </p>
          <div class="actions">
            <button
              class="danger"
              aria-disabled={busy}
              onClick={() => decide('reject', { reason: field.current!.value })}
            >
              <Icon name="cross" /> Reject
            </button>
            <button
              class="primary"
              aria-disabled={busy}
              onClick={() => decide('approve', { comment: field.current!.value })}
            >
              <Icon name="check" /> Approve
            </button>
          </div>
        </>
      ) : (
        <ApprovalVerdict approval={approval} focus={approval !== initial} />
      )}
      <Problem error={error} />
    </ApprovalCard>
  );
}
