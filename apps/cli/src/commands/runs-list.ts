import { RUN_STATUSES, type ListedRun, type RunStatus } from '#core';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, warn } from '../output.js';
import { asBystander, READER_OPTIONS, withReader } from '../reader.js';
import { readTenant, TENANT_OPTIONS } from '../tenant.js';

export const runsList = defineCommand({
  options: {
    ...TENANT_OPTIONS,
    requester: { value: 'id', help: 'Only runs of this requester' },
    tool: { value: 'name', help: 'Only runs that called this tool, by any of its names' },
    operation: { value: 'name', help: 'Only runs of this operation, by any of its names' },
    status: { value: 'status', help: RUN_STATUSES.join(', ') },
    from: { value: 'time', help: 'Started at or after this date (UTC), or ISO time with its zone' },
    to: { value: 'time', help: 'Started before this' },
    id: { value: 'id', help: "The id of a run or an approval, or a write's idempotency key" },
    limit: { value: 'count', help: 'From 1 to 200. Default: 50' },
    cursor: { value: 'cursor', help: 'Go on after an earlier page' },
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  notes: 'A search is within one tenant, so it needs --tenant or --no-tenant.',
  async run(values) {
    const { tenantId } = readTenant(values);
    if (tenantId === undefined)
      throw new CliError('Give --tenant <id>, or --no-tenant if the application has no tenants.');
    const page = await withReader(values, ({ runs }) =>
      runs.list({
        tenantId: tenantId ?? undefined,
        principalId: values.requester,
        toolName: values.tool,
        operationName: values.operation,
        status: values.status as RunStatus | undefined,
        from: values.from,
        to: values.to,
        workflowRunId: values.id,
        limit: values.limit === undefined ? undefined : Number(values.limit),
        cursor: values.cursor,
      }),
    );
    const items = page.items.map(asBystander);
    if (values.json) return printJson({ ...page, items });
    if (items.length === 0) return print('No run matches.');
    const heading = ['RUN', 'STARTED', 'REQUESTER', 'OPERATION', 'STATUS', 'CALLED'];
    const rows = items.map((run) => [
      run.workflowRunId,
      run.createdAt,
      run.principalId,
      run.operationName,
      run.heldUp ? `${run.status}, held up` : run.status,
      called(run),
    ]);
    await print(table([heading, ...rows]));
    if (page.nextCursor) warn(`There are more. Add --cursor ${page.nextCursor}`);
  },
});

function called({ calls }: ListedRun): string | undefined {
  const each = calls.map(({ toolName = 'unknown tool', outcome }) =>
    outcome === 'done' ? toolName : `${toolName} (${outcome})`,
  );
  return [...new Set(each)].join(', ') || undefined;
}
