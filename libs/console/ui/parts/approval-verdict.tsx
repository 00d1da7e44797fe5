import { useContext } from 'preact/hooks';
import type { Approval, ApprovalOutcome, ApprovalStatus } from '#core';
import { words } from '../data/format.js';
import { hrefOf } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import type { Tone } from './badges.js';
import { Prose } from './text.js';
import { Verdict } from './verdict.js';

const WITHOUT_OUTCOME: Partial<Record<ApprovalStatus, readonly [Tone, string]>> = {
  rejected: ['bad', 'The call does not run, and the model is told why.'],
  withdrawn: ['plain', 'The requester took the call back, so it does not run.'],
  expired: ['plain', 'Nobody decided in time, so the call does not run.'],
  cancelled: ['plain', 'The run ended before a decision.'],
};

/** What follows "Approved" or "Confirmed" in the title, and the explanation. */
const OUTCOMES: Record<ApprovalOutcome['status'], readonly [Tone, string, string]> = {
  waiting: ['accent', ', not run yet', 'Policy is asked once more before the call runs.'],
  running: ['accent', ', under way', 'The call has started, and its result is not in yet.'],
  done: ['good', ' and done', 'Exactly this call ran, and succeeded.'],
  repeated: ['good', ', already done', 'An earlier call had done this, so it did not run again.'],
  failed: ['bad', ', but it failed', 'The call was tried, and did not take effect.'],
  unknown: ['warn', ', outcome unknown', 'The call started, and may or may not have taken effect.'],
  denied: ['bad', ', then denied', 'Policy denied the call afterwards, so it did not run.'],
  'asked-again': ['warn', ', then sent back', 'The call did not run, and needed a new decision.'],
  'not-run': ['bad', ', but not run', 'The call did not run.'],
};

const WAITS_FOR: Record<NonNullable<ApprovalOutcome['waitsFor']>, string> = {
  approval: 'It now waits for an approver.',
  confirmation: 'It now waits for its requester to confirm it.',
  'other-calls': 'It waits for another call of the same run.',
  pause: 'A pause holds it. It goes on when that is lifted.',
  resume: 'The run was interrupted. The call runs only if the run is continued.',
};

/** Whether there is nothing more to learn of an approval and its call. */
export function isFinal({ status, outcome }: Approval): boolean {
  return status !== 'pending' && !['waiting', 'running', 'unknown'].includes(outcome?.status ?? '');
}

/** Where an approval stands, and what became of its call. */
export function ApprovalVerdict({ approval, focus }: { approval: Approval; focus?: boolean }) {
  const { status, kind, outcome, quorum, decisions } = approval;
  const viewer = useContext(Viewer);
  if (status === 'pending') {
    const missing = quorum - decisions.length;
    const holders = [approval, approval.escalated ?? []]
      .flat()
      .map(({ permissions }) => permissions.join(' and '));
    const hasVoted = decisions.some(({ approverId }) => approverId === viewer.id);
    return (
      <Verdict tone="warn" title={hasVoted ? 'You approved' : 'Pending'} focus={focus}>
        {kind === 'confirmation'
          ? 'It waits for its requester to confirm it.'
          : `It waits for ${missing} ${decisions.length > 0 ? 'more ' : ''}${missing === 1 ? 'person' : 'people'} with ${holders.join(', or with ')}.`}
      </Verdict>
    );
  }
  if (!outcome) {
    const [tone, consequence] = WITHOUT_OUTCOME[status] ?? ['plain'];
    return (
      <Verdict tone={tone} title={words(status)} focus={focus}>
        {consequence}
      </Verdict>
    );
  }

  const [tone, sequel, explanation] =
    status === 'changed'
      ? (['plain', '', 'An approver changed the call, so it is decided anew.'] as const)
      : OUTCOMES[outcome.status];
  return (
    <Verdict tone={tone} title={words(status) + sequel} focus={focus}>
      {outcome.waitsFor ? WAITS_FOR[outcome.waitsFor] : explanation}{' '}
      {outcome.reason && (
        <>
          {outcome.status === 'not-run' && 'The model was told: '}
          <q>
            <Prose>{outcome.reason}</Prose>
          </q>{' '}
        </>
      )}
      {outcome.reasonCode && <code>{outcome.reasonCode}</code>}
      {outcome.approvalId && (
        <a href={hrefOf(`approvals/${outcome.approvalId}`)}>See the new request</a>
      )}
    </Verdict>
  );
}
