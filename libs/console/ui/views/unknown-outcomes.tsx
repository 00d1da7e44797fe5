import type { UnsettledRun } from '../../src/api-types.js';
import { useList } from '../data/list.js';
import { Empty, Heading, Paged } from '../parts/page.js';
import { UnknownCard } from '../parts/unknown-card.js';

const keyOf = (run: UnsettledRun) => run.unknownOutcome.idempotencyKey;

export function UnknownOutcomes() {
  const list = useList('unknown-outcomes', { keepBy: keyOf });
  return (
    <>
      <Heading
        title="Unknown outcomes"
        lead="These writes started and never reported back. Look each up in the downstream system, then say what happened."
      />
      <Paged
        list={list}
        empty={
          <Empty icon="check" title="Nothing to settle">
            A write that crashes or times out waits here, and is not repeated.
          </Empty>
        }
      >
        {(runs, gone) =>
          runs.map((run) => <UnknownCard key={keyOf(run)} run={run} gone={gone.has(run)} />)
        }
      </Paged>
    </>
  );
}
