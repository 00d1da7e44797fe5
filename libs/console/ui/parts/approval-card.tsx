import type { ComponentChildren } from 'preact';
import { useContext, useId } from 'preact/hooks';
import type { Approval } from '#core';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { Authority, Request } from './authority.js';
import { Badge, RiskBadge } from './badges.js';
import { Arguments, Origin, Requester } from './call.js';
import { Changed } from './changes.js';
import { Fact, Notice, Time } from './page.js';
import { Prose, Text } from './text.js';

export function ApprovalCard({
  approval,
  children,
}: {
  approval: Approval;
  children: ComponentChildren;
}) {
  const { summary, toolName, quorum, decisions, expiresAt, status, repeatOf, askedAgain } =
    approval;
  const isConfirmation = approval.kind === 'confirmation';
  // The reason that names the first call's time says what the notice of a repeat does.
  const reasons = approval.reasons.filter(
    (reason) =>
      !(repeatOf && reason.includes(repeatOf.requestedAt)) && !askedAgain?.reasons.includes(reason),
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
        {askedAgain && <AskedAgain {...askedAgain} />}
        {repeatOf && <Repeat first={repeatOf} />}
        {approval.escalated && status === 'pending' && (
          <Notice tone="warn">
            <strong>Escalated</strong> on <Time at={approval.escalated.at} />. People with{' '}
            {approval.escalated.permissions.join(' and ')} can now decide it too.
          </Notice>
        )}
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

/** People had said yes to this call, and it is back. */
function AskedAgain({ approvalId, reasons }: NonNullable<Approval['askedAgain']>) {
  return (
    <Notice tone="warn">
      <strong>This call is back after an earlier yes.</strong> <Text>{reasons.join(' ')}</Text>{' '}
      <a href={hrefOf(`approvals/${approvalId}`)}>See the earlier request</a>
    </Notice>
  );
}
