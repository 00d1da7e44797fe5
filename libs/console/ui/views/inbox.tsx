import { useState } from 'preact/hooks';
import type { Approval } from '#core';
import { useLive, useResource } from '../data/hooks.js';
import { useList } from '../data/list.js';
import { isFinal } from '../parts/approval-verdict.js';
import { Decidable } from '../parts/decidable.js';
import { Empty, Heading, Loaded, Paged } from '../parts/page.js';

export function Inbox() {
  const list = useList<Approval>('approvals', { keepBy: ({ approvalId }) => approvalId });
  // An approval that the viewer's own change led to is shown in the card of the one before.
  const [replacements, setReplacements] = useState<readonly string[]>([]);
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
        {(approvals, gone) =>
          approvals
            .filter(({ approvalId }) => !replacements.includes(approvalId))
            .map((each) => (
              <Decidable
                key={each.approvalId}
                approval={each}
                gone={gone.has(each)}
                onReplaced={(id) => setReplacements((ids) => [...ids, id])}
              />
            ))
        }
      </Paged>
    </>
  );
}

/** Where a link in a notification leads. */
export function OneApproval({ id }: { id: string }) {
  const resource = useResource<Approval>(`approvals/${id}`);
  useLive(() => (resource.data && isFinal(resource.data)) || resource.reload());
  return (
    <>
      <Heading title="Approval" lead={<code>{id}</code>} />
      <Loaded resource={resource}>{(approval) => <Decidable approval={approval} />}</Loaded>
    </>
  );
}
