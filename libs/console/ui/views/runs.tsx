import type { RunHeader } from '#core';
import { useList } from '../data/list.js';
import { setFilters, useRoute } from '../data/router.js';
import { StatusBadge, STATUSES } from '../parts/badges.js';
import { Empty, Heading, Paged, Time } from '../parts/page.js';
import { Text } from '../parts/text.js';

export function Runs() {
  const { status = '' } = useRoute().query;
  return (
    <>
      <Heading title="Runs" lead="Every call of an operation, newest first.">
        <div class="toolbar">
          <select
            aria-label="Status"
            value={status}
            onChange={(event) => setFilters({ status: event.currentTarget.value })}
          >
            <option value="">Any status</option>
            {Object.entries(STATUSES).map(([value, [label]]) => (
              <option key={value} value={value}>
                {label}
              </option>
            ))}
          </select>
        </div>
      </Heading>
      <RunTable status={status} />
    </>
  );
}

function RunTable({ status }: { status: string }) {
  const list = useList<RunHeader>('runs', { query: { status } });
  return (
    <Paged
      list={list}
      empty={
        <Empty icon="runs" title={status ? 'No run has this status' : 'No runs yet'}>
          {status
            ? 'Choose another status.'
            : 'A run starts when the application calls an operation.'}
        </Empty>
      }
    >
      {(runs) => (
        <div class="card">
          <table class="runs">
            <thead>
              <tr>
                <th>Operation</th>
                <th>Status</th>
                <th>Requester</th>
                <th>Started</th>
              </tr>
            </thead>
            <tbody>
              {runs.map((run) => (
                <tr key={run.workflowRunId}>
                  <td>
                    <a href={`#/runs/${run.workflowRunId}`}>
                      {run.operationName}
                      <code>{run.workflowRunId}</code>
                    </a>
                  </td>
                  <td>
                    <StatusBadge status={run.status} />
                  </td>
                  <td>
                    <Text>{run.principalId ?? 'Anonymous'}</Text>
                  </td>
                  <td>
                    <Time at={run.createdAt} />
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Paged>
  );
}
