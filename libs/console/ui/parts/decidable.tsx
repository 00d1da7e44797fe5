import { useContext, useEffect, useId, useRef, useState } from 'preact/hooks';
import type { Approval } from '#core';
import type { ConsoleViewer } from '../../src/api-types.js';
import { ApiError, get, post } from '../data/api.js';
import { useDraft } from '../data/drafts.js';
import { useAction, useLive } from '../data/hooks.js';
import { Viewer } from '../data/viewer.js';
import { ApprovalCard } from './approval-card.js';
import { ApprovalVerdict, isFinal } from './approval-verdict.js';
import { ChangeFields, readChanges, type Typed } from './changes.js';
import { Icon } from './icon.js';
import { Problem } from './page.js';
import { Prose } from './text.js';
import { Verdict } from './verdict.js';

type Verb = 'approve' | 'reject' | 'confirm' | 'withdraw';
type Act = (verb: Verb, body?: () => object) => void;

interface Props {
  approval: Approval;
  /** Its list no longer has it, so the card has to find out for itself what became of it. */
  gone?: boolean;
  /** The viewer has changed the call, and this card now shows the new approval. */
  onReplaced?: (approvalId: string) => void;
}

function roleOf(approval: Approval, viewer: ConsoleViewer): 'requester' | 'approver' | undefined {
  const { status, kind, requesterId, permissions, escalated, decisions } = approval;
  if (status !== 'pending') return undefined;
  if (requesterId === viewer.id) return 'requester';
  const mayDecide =
    kind === 'approval' &&
    [permissions, escalated?.permissions].some((needed) =>
      needed?.every((each) => viewer.permissions.includes(each)),
    ) &&
    !decisions.some(({ approverId }) => approverId === viewer.id);
  return mayDecide ? 'approver' : undefined;
}

/** A card with whatever the viewer may do about it. It stays in place, and shows what came of it. */
export function Decidable({ approval: given, gone = false, onReplaced }: Props) {
  const viewer = useContext(Viewer);
  const { approval, isClosed, show, lookUp } = useFollowed(given, gone);
  const [comment, setComment] = useDraft(`comment ${given.approvalId}`);
  const [hasActed, setHasActed] = useState(false);
  const { busy, error, run } = useAction();
  const role = isClosed ? undefined : roleOf(approval, viewer);

  const act: Act = (verb, body = () => ({})) =>
    void run(async () => {
      const path = `approvals/${approval.approvalId}/${verb}`;
      const answer = await post<Approval>(path, body()).catch(async (refusal: unknown) => {
        // Someone else was first, or time ran out.
        if (refusal instanceof ApiError && [409, 410].includes(refusal.status)) await lookUp();
        throw refusal;
      });
      // A requester is sent only part of an approval.
      show(role === 'requester' ? { ...approval, ...answer } : answer);
      setHasActed(true);
      if (answer.approvalId !== approval.approvalId) onReplaced?.(answer.approvalId);
      if (answer.decisions?.some(({ approverId }) => approverId === viewer.id)) setComment('');
    });

  return (
    <ApprovalCard approval={approval}>
      {role === 'requester' && <Answer approval={approval} busy={busy} act={act} />}
      {role === 'approver' && approval.approvalId !== given.approvalId && (
        <p class="hint" role="status">
          Your change is saved, but the call is not approved yet. Read it again.
        </p>
      )}
      {role === 'approver' && (
        <Decision key={approval.approvalId} {...{ approval, busy, act, comment, setComment }} />
      )}
      {isClosed && (
        <Verdict tone="plain" title="Closed">
          It no longer waits for you.
        </Verdict>
      )}
      {!role && !isClosed && <ApprovalVerdict approval={approval} focus={hasActed} />}
      {!role && comment && (
        <p class="hint unsent">
          Your comment was not sent: <Prose>{comment}</Prose>
        </p>
      )}
      <Problem error={error} />
    </ApprovalCard>
  );
}

/** The approval as its list gives it. Once that has lost it, or the viewer has acted, the card asks by itself. */
function useFollowed(given: Approval, gone: boolean) {
  const [own, setOwn] = useState<Approval>();
  const [isRefused, setRefused] = useState(false);
  const asked = useRef(0);
  const hasOvertaken = own?.approvalId === given.approvalId && isFinal(given);
  const approval = own && !hasOvertaken ? own : given;
  const show = (latest: Approval) => (asked.current++, setOwn(latest));

  async function lookUp(): Promise<void> {
    const turn = asked.current;
    try {
      const latest = await get<Approval>(`approvals/${approval.approvalId}`);
      if (turn === asked.current) show(latest);
    } catch (error) {
      if (error instanceof ApiError && [403, 404, 410].includes(error.status)) setRefused(true);
    }
  }
  const follows = (gone || own !== undefined) && !isFinal(approval) && !isRefused;
  useLive(() => void (follows && lookUp()), 2000);
  useEffect(() => void (follows && lookUp()), [follows]);
  return { approval, isClosed: gone && !own, show, lookUp };
}

interface Choice {
  approval: Approval;
  busy: boolean;
  act: Act;
}

/** For the viewer's own call, which they can withdraw and, if it asks for that, confirm. */
function Answer({ approval, busy, act }: Choice) {
  const asksRequester = approval.kind === 'confirmation';
  return (
    <>
      <p class="hint">
        {asksRequester
          ? 'You asked for this. It runs only if you confirm it.'
          : 'You asked for this. It waits for someone else to approve it.'}
      </p>
      <div class="actions">
        <button class="danger" aria-disabled={busy} onClick={() => act('withdraw')}>
          Withdraw
        </button>
        {asksRequester && (
          <button class="primary" aria-disabled={busy} onClick={() => act('confirm')}>
            <Icon name="check" /> Confirm
          </button>
        )}
      </div>
    </>
  );
}

function Decision(props: Choice & { comment: string; setComment: (text: string) => void }) {
  const { approval, busy, act, comment, setComment } = props;
  const { editable = {} } = approval;
  const [typed, setTyped] = useState<Typed>(new Map());
  const hintId = useId();
  const { changes, problems } = readChanges(editable, typed);
  const isChanged = changes.size + problems.size > 0;
  const withChanges = () => {
    if (problems.size > 0)
      throw new Error(`Correct ${[...problems.keys()].join(', ')} first. Nothing was decided.`);
    return { comment, changes: isChanged ? Object.fromEntries(changes) : undefined };
  };
  return (
    <>
      <ChangeFields editable={editable} typed={typed} onType={setTyped} />
      <label>
        Comment
        <textarea
          rows={3}
          maxLength={2000}
          aria-describedby={hintId}
          value={comment}
          onInput={(event) => setComment(event.currentTarget.value)}
        />
      </label>
      <p class="hint" id={hintId}>
        Optional. The model is told, and may repeat it to the requester.
      </p>
      {isChanged && <strong>You approve the call with your changes.</strong>}
      <div class="actions">
        <button
          class="danger"
          aria-disabled={busy}
          onClick={() => act('reject', () => ({ reason: comment }))}
        >
          <Icon name="cross" /> Reject
        </button>
        <button class="primary" aria-disabled={busy} onClick={() => act('approve', withChanges)}>
          <Icon name="check" /> Approve
        </button>
      </div>
    </>
  );
}
