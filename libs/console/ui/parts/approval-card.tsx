import type { ComponentChildren } from 'preact';
import { useContext, useId } from 'preact/hooks';
import type { Approval, ApprovalStatus } from '#core';
import { words } from '../data/format.js';
import { Viewer } from '../data/viewer.js';
import { Authority, Request } from './authority.js';
import { Badge, RiskBadge, type Tone } from './badges.js';
import { Arguments, Origin, Requester } from './call.js';
import { Changed } from './changes.js';
import { Fact, Notice, Time } from './page.js';
import { Prose, Text } from './text.js';
import { Verdict } from './verdict.js';

export function ApprovalCard({
  approval,
  children,
}: {
  approval: Approval;
  children: ComponentChildren;
}) {
  const { summary, toolName, quorum, decisions, expiresAt, status, repeatOf } = approval;
  const isConfirmation = approval.kind === 'confirmation';
  // The reason that names the first call's time says what the notice of a repeat does.
  const reasons = approval.reasons.filter(
    (reason) => !repeatOf || !reason.includes(repeatOf.requestedAt),
  );
  const titleId = useId();
  return (
    <article class="card call" aria-labelledby={titleId}>
      <div class="call-body">
        <header>
          <p class="call-source">
            <RiskBadge risk={approval.risk} />
            {isConfirmation && <Badge tone="accent">Confirmation</Badge>}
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
            <Fact label="Expires">{expiresAt ? <Time at={expiresAt} relative /> : 'Never'}</Fact>
          )}
          {!isConfirmation && (
            <Fact label="Approvals">
              {decisions.filter(({ approved }) => approved).length} of {quorum}
            </Fact>
          )}
        </dl>
        {repeatOf && <Repeat first={repeatOf} />}
        {approval.changed && <Changed changed={approval.changed} />}
        {approval.request !== undefined && <Request text={approval.request} />}
        <Arguments input={approval.input} summary={summary} />
        <Authority approval={approval} />
        {reasons.map((reason) => (
          <Notice tone="plain" key={reason}>
            <Prose>{reason}</Prose>
          </Notice>
        ))}
        {approval.exceededLimits.map((limit) => (
          <Notice tone="warn" key={limit}>
            This call goes over the limit <strong>{limit}</strong>.
          </Notice>
        ))}
        {!isConfirmation && approval.permissionsAsOf === 'request' && status === 'pending' && (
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
            {isConfirmation ? 'confirmed' : approved ? 'approved' : 'rejected'}{' '}
            <Time at={decidedAt} />
            {note && (
              <q>
                <Prose>{note}</Prose>
              </q>
            )}
          </p>
        ))}
      </div>
      <div class="call-side">{children}</div>
    </article>
  );
}

const WHAT_BECAME_OF_IT = {
  waiting: 'was still waiting',
  running: 'was under way',
  unknown: 'may have been made',
  done: 'has been made',
  'not-made': 'was not made after all',
};

/** The same requester has asked for exactly this before. */
function Repeat({ first }: { first: NonNullable<Approval['repeatOf']> }) {
  const linked = useContext(Viewer).areas.includes('runs') && first.workflowRunId !== '';
  const canDouble = first.status !== 'not-made';
  return (
    <Notice tone={canDouble ? 'bad' : 'warn'}>
      <strong>This is a repeat.</strong>{' '}
      {first.replaced ? 'A call of this tool for a message that was replaced' : 'An identical call'}
      , asked for <Time at={first.requestedAt} />, {WHAT_BECAME_OF_IT[first.status]}.{' '}
      {canDouble && 'Going on can make it twice. '}
      {linked && <a href={`#/runs/${first.workflowRunId}`}>See the first call</a>}
    </Notice>
  );
}

const VERDICTS: Record<ApprovalStatus, readonly [Tone, string]> = {
  pending: ['warn', 'It runs once enough people have approved.'],
  approved: ['good', 'The run goes on with exactly this call.'],
  confirmed: ['good', 'The run goes on with exactly this call. It may still need an approval.'],
  rejected: ['bad', 'The call does not run, and the model is told why.'],
  withdrawn: ['plain', 'The requester took the call back, so it does not run.'],
  changed: [
    'plain',
    'An approver changed the call, and a new approval has taken this one’s place.',
  ],
  expired: ['plain', 'Nobody decided in time, so the call does not run.'],
  cancelled: ['plain', 'The run ended before a decision.'],
};

export function ApprovalVerdict({
  approval: { status, kind },
  focus,
}: {
  approval: Approval;
  focus?: boolean;
}) {
  const [tone, consequence] = VERDICTS[status];
  const isUnconfirmed = status === 'pending' && kind === 'confirmation';
  return (
    <Verdict tone={tone} title={words(status)} focus={focus}>
      {isUnconfirmed ? 'It waits for its requester to confirm it.' : consequence}
    </Verdict>
  );
}
