import { useContext } from 'preact/hooks';
import type { AttentionKind } from '#core';
import type { ShownItem } from '../../src/api-types.js';
import { useList } from '../data/list.js';
import { hrefOf, useRoute } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { AttentionCard } from '../parts/attention-card.js';
import { Empty, Heading, Paged } from '../parts/page.js';

const KINDS: Record<AttentionKind, string> = {
  conflict: 'Conflicts',
  'unknown-outcome': 'Unknown outcomes',
  stopped: 'Stopped part-way',
  'held-up': 'Held up',
  undelivered: 'Undelivered events',
};

/** A run can meet a second unknown outcome, which gets a card of its own. */
const keyOf = (item: ShownItem) =>
  item.kind === 'unknown-outcome' ? item.outcome.idempotencyKey : item.id;

export function Attention() {
  const seesAll = useContext(Viewer).areas.includes('attention');
  const { kind } = useRoute().query;
  const list = useList('attention', { query: { kind }, keepBy: keyOf });
  return (
    <>
      <Heading
        title="Needs a person"
        lead={
          seesAll
            ? 'What Toolgate cannot put right by itself, the gravest first.'
            : 'These writes started and never reported back. Look each up in the downstream system, then say what happened.'
        }
      />
      {seesAll && (
        <p class="kinds" role="navigation" aria-label="Kinds">
          {[[undefined, 'All'] as const, ...Object.entries(KINDS)].map(([each, label]) => (
            <a href={hrefOf('attention', { kind: each })} aria-current={each === kind || undefined}>
              {label}
            </a>
          ))}
        </p>
      )}
      <Paged
        list={list}
        empty={
          <Empty icon="check" title={kind ? 'Nothing of this kind' : 'Nothing needs you'}>
            {seesAll
              ? 'A write in doubt, a run that is stuck or half done, and an event that nobody heard would wait here.'
              : 'A write that crashes or times out waits here, and is not repeated.'}
          </Empty>
        }
      >
        {(items, gone) =>
          items.map((item) => <AttentionCard key={keyOf(item)} item={item} gone={gone.has(item)} />)
        }
      </Paged>
    </>
  );
}
