import { useContext, useId, useRef, useState } from 'preact/hooks';
import type { Approval } from '#core';
import { ApiError, get, post } from '../data/api.js';
import { useAction } from '../data/hooks.js';
import { Viewer } from '../data/viewer.js';
import { ApprovalCard, ApprovalVerdict } from './approval-card.js';
import { ChangeFields, readChanges, type Typed } from './changes.js';
import { Icon } from './icon.js';
import { Problem } from './page.js';

export function Decidable({ initial }: { initial: Approval }) {
  const isOwn = initial.requesterId === useContext(Viewer).id;
  return isOwn ? <OwnCall approval={initial} /> : <DecidableApproval initial={initial} />;
}

/** The viewer's own call, which they can withdraw and, if it asks for that, confirm. */
export function OwnCall({ approval: given }: { approval: Approval }) {
  const [answered, setAnswered] = useState<Approval['status']>();
  const { busy, error, run } = useAction();
  const approval = { ...given, status: answered ?? given.status };
  const asksRequester = given.kind === 'confirmation';
  const path = `approvals/${given.approvalId}`;
  const answer = (verb: 'confirm' | 'withdraw') =>
    run(async () => {
      try {
        setAnswered((await post<Pick<Approval, 'status'>>(`${path}/${verb}`, {})).status);
      } catch (refusal) {
        if (asksRequester && isTooLate(refusal)) setAnswered((await get<Approval>(path)).status);
        throw refusal;
      }
    });

  return (
    <ApprovalCard approval={approval}>
      {approval.status === 'pending' ? (
        <>
          <p class="hint">
            {asksRequester
              ? 'You asked for this. It runs only if you confirm it.'
              : 'You asked for this. It waits for someone else to approve it.'}
          </p>
          <div class="actions">
            <button class="danger" aria-disabled={busy} onClick={() => answer('withdraw')}>
              Withdraw
            </button>
            {asksRequester && (
              <button class="primary" aria-disabled={busy} onClick={() => answer('confirm')}>
                <Icon name="check" /> Confirm
              </button>
            )}
          </div>
        </>
      ) : (
        <ApprovalVerdict approval={approval} focus={answered !== undefined} />
      )}
      <Problem error={error} />
    </ApprovalCard>
  );
}

/** Someone else was first, or time ran out. */
function isTooLate(refusal: unknown): boolean {
  return refusal instanceof ApiError && [409, 410].includes(refusal.status);
}

/** A card with the means to decide. It stays where it is afterwards, and shows what was decided. */
function DecidableApproval({ initial }: { initial: Approval }) {
  const viewer = useContext(Viewer);
  const [approval, setApproval] = useState(initial);
  const [typed, setTyped] = useState<Typed>(new Map());
  const field = useRef<HTMLTextAreaElement>(null);
  const { busy, error, run } = useAction();
  const path = `approvals/${approval.approvalId}`;
  const hintId = useId();
  const { editable = {} } = approval;
  const { changes, problems } = readChanges(editable, typed);
  const isChanged = changes.size + problems.size > 0;
  const decide = (verb: 'approve' | 'reject', body: object) =>
    run(async () => {
      if (verb === 'approve' && problems.size > 0)
        throw new Error(`Correct ${[...problems.keys()].join(', ')} first. Nothing was decided.`);
      try {
        setApproval(await post<Approval>(`${path}/${verb}`, body));
        setTyped(new Map());
      } catch (refusal) {
        if (isTooLate(refusal)) setApproval(await get<Approval>(path));
        throw refusal;
      }
    });
  const open =
    approval.status === 'pending' &&
    !approval.decisions.some(({ approverId }) => approverId === viewer.id);
  const isUndecidedChange = open && approval.approvalId !== initial.approvalId;

  return (
    <ApprovalCard approval={approval}>
      {open ? (
        <>
          {isUndecidedChange && (
            <p class="hint" role="status">
              Your change is saved, but the call is not approved yet. Read it again, and check that
              you hold what it now needs: {approval.permissions.join(', ')}.
            </p>
          )}
          <ChangeFields editable={editable} typed={typed} onType={setTyped} />
          <label>
            Comment
            <textarea rows={3} maxLength={2000} ref={field} aria-describedby={hintId} />
          </label>
          <p class="hint" id={hintId}>
            Optional. The model is told, and may repeat it to the requester.
          </p>
          {isChanged && <strong>You approve the call with your changes.</strong>}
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
              onClick={() =>
                decide('approve', {
                  comment: field.current!.value,
                  changes: isChanged ? Object.fromEntries(changes) : undefined,
                })
              }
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
