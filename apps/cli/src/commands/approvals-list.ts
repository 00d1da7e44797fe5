import { IntegrityException, type Approval, type Runs, type Store } from '#core';
import { describeSources } from '../approval-sources.js';
import { defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, warn } from '../output.js';
import { READER_OPTIONS, withReader } from '../reader.js';
import { readTenant, TENANT_OPTIONS } from '../tenant.js';

const PAGE = 200;

export const approvalsList = defineCommand({
  options: { ...TENANT_OPTIONS, ...JSON_OPTION, ...READER_OPTIONS },
  notes: "Listing every tenant reads every run. With --json, each call's input is included.",
  async run(values) {
    const { tenantId } = readTenant(values);
    const approvals = await withReader(values, async ({ runs }, store) => {
      const found: Approval[] = [];
      for await (const id of suspendedRuns(store, tenantId))
        found.push(...(await pendingIn(runs, id)));
      return found.sort((a, b) => (a.approvalId < b.approvalId ? -1 : 1));
    });
    if (values.json) return printJson(approvals);
    if (approvals.length === 0) return print('No approval is pending.');
    const heading = [
      'APPROVAL',
      'TENANT',
      'REQUESTER',
      'TOOL',
      'NEEDS',
      'VOTES',
      'REQUESTED',
      'REPEAT OF',
      'SUMMARY',
    ];
    const rows = approvals.map((approval) => [
      approval.approvalId,
      approval.tenantId,
      approval.requesterId,
      approval.toolName,
      approval.kind === 'confirmation'
        ? "the requester's confirmation"
        : [approval, approval.escalated]
            .flatMap((each) => each?.permissions.join(',') ?? [])
            .join(' or '),
      `${approval.decisions.length}/${approval.quorum}`,
      approval.requestedAt,
      approval.repeatOf && `${approval.repeatOf.workflowRunId} (${approval.repeatOf.status})`,
      approval.summary,
    ]);
    return print([table([heading, ...rows]), ...approvals.flatMap(describeSources)].join('\n\n'));
  },
});

async function* suspendedRuns(store: Store, tenantId: string | null | undefined) {
  if (tenantId === undefined) {
    // The store's lists are each of one tenant.
    for await (const { run } of store.readEvidence({}))
      if (run.status === 'suspended') yield run.id;
    return;
  }
  let beforeId: string | undefined;
  do {
    const page = await store.listRuns({ tenantId, status: 'suspended', beforeId, limit: PAGE });
    yield* page.map(({ id }) => id);
    beforeId = page[PAGE - 1]?.id;
  } while (beforeId);
}

async function pendingIn(runs: Runs, id: string): Promise<Approval[]> {
  try {
    return (await runs.get(id)).approvals.filter(
      ({ status, expiresAt }) =>
        status === 'pending' && (!expiresAt || Date.parse(expiresAt) > Date.now()),
    );
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
    warn(`Left out: ${error.message}`);
    return [];
  }
}
