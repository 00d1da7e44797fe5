import type { ListedRun, RecordedCall } from '#core';
import { NO_SUCH_TOOL, OUTCOMES } from '../data/call-outcomes.js';
import { startOfDay } from '../data/format.js';
import { useList } from '../data/list.js';
import { hrefOf, useRoute } from '../data/router.js';
import { Badge, StatusBadge } from '../parts/badges.js';
import { Empty, Heading, Paged, Time } from '../parts/page.js';
import { hasFilters, RunFilters } from '../parts/run-filters.js';
import { Text } from '../parts/text.js';

const MOST_CALLS = 6;

export function Runs() {
  const { query } = useRoute();
  const list = useList<ListedRun>('runs', {
    query: {
      principalId: query.requester,
      toolName: query.tool,
      operationName: query.operation,
      status: query.status,
      from: startOfDay(query.from),
      to: startOfDay(query.to, 1),
      workflowRunId: query.id,
    },
  });
  const empty = hasFilters(query) ? (
    <Empty icon="runs" title="No run matches">
      Names and ids must be whole, and are case-sensitive.
    </Empty>
  ) : (
    <Empty icon="runs" title="No runs yet">
      A run starts when the application calls an operation.
    </Empty>
  );
  return (
    <>
      <Heading title="Runs" lead="Every call of an operation, newest first." />
      <RunFilters query={query} />
      <Paged list={list} empty={empty}>
        {(runs) => (
          <div class="card">
            <table class="runs">
              <thead>
                <tr>
                  <th>Operation</th>
                  <th>Called</th>
                  <th>Status</th>
                  <th>Requester</th>
                  <th>Started</th>
                </tr>
              </thead>
              <tbody>
                {runs.map((run) => (
                  <Row key={run.workflowRunId} run={run} />
                ))}
              </tbody>
            </table>
          </div>
        )}
      </Paged>
    </>
  );
}

function Row({ run }: { run: ListedRun }) {
  return (
    <tr>
      <td>
        <a href={hrefOf(`runs/${run.workflowRunId}`)}>
          {run.operationName}
          <code>{run.workflowRunId}</code>
        </a>
      </td>
      <td>
        <Called calls={run.calls} />
      </td>
      <td>
        <div class="badges">
          <StatusBadge status={run.status} />
          {run.heldUp && <Badge tone="bad">Held up</Badge>}
        </div>
      </td>
      <td>
        <Text>{run.principalId ?? 'Anonymous'}</Text>
      </td>
      <td>
        <Time at={run.createdAt} />
      </td>
    </tr>
  );
}

/** Like calls are counted together. A long run shows its last ones, which say how it ended. */
function Called({ calls }: { calls: readonly RecordedCall[] }) {
  const byKind = new Map<string, RecordedCall & { times: number }>();
  for (const call of calls) {
    const key = `${call.outcome} ${call.toolName}`;
    byKind.set(key, { ...call, times: (byKind.get(key)?.times ?? 0) + 1 });
  }
  const groups = [...byKind];
  return (
    <ul class="called">
      {groups.length === 0 && <li class="hint">No tools</li>}
      {groups.length > MOST_CALLS && <li class="hint">{groups.length - MOST_CALLS} more, then</li>}
      {groups.slice(-MOST_CALLS).map(([key, { toolName = NO_SUCH_TOOL, outcome, times }]) => {
        const [label, tone] = OUTCOMES[outcome];
        return (
          <li key={key}>
            <code>{toolName}</code>
            {times > 1 && ` ×${times}`}
            {outcome !== 'done' && <span class={`outcome ${tone}`}> {label.toLowerCase()}</span>}
          </li>
        );
      })}
    </ul>
  );
}
