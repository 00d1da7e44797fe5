import type { Approval } from '#core';
import { useResource } from '../data/hooks.js';
import { useList } from '../data/list.js';
import { Decidable } from '../parts/decidable.js';
import { Empty, Heading, Loaded, Paged } from '../parts/page.js';

export function Inbox() {
  const list = useList<Approval>('approvals', { keepBy: ({ approvalId }) => approvalId });
  return (
    <>
      <Heading
        title="Inbox"
        lead="Calls that wait for your decision, oldest first. What you see is what will run."
      />
      <Paged
        list={list}
        empty={
          <Empty icon="check" title="Nothing to decide">
            A call appears here when it needs a permission that you hold and someone else asked for
            it, or when it is your own and needs your confirmation.
          </Empty>
        }
      >
        {(approvals) => approvals.map((each) => <Decidable key={each.approvalId} initial={each} />)}
      </Paged>
    </>
  );
}

/** Where a link in a notification leads. */
export function OneApproval({ id }: { id: string }) {
  const resource = useResource<Approval>(`approvals/${id}`);
  return (
    <>
      <Heading title="Approval" lead={<code>{id}</code>} />
      <Loaded resource={resource}>{(approval) => <Decidable initial={approval} />}</Loaded>
    </>
  );
}
