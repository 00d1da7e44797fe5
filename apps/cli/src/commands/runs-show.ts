import type { RunTimeline } from '#core';
import { describeSources } from '../approval-sources.js';
import { defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table } from '../output.js';
import { READER_OPTIONS, withReader } from '../reader.js';

export const runsShow = defineCommand({
  options: { ...JSON_OPTION, ...READER_OPTIONS },
  notes: 'With --json, the answer and the input of each approval are included.',
  async run(values, id) {
    const { heldUp, ...found } = await withReader(values, ({ runs }) =>
      runs.timeline(id.trim().toLowerCase()),
    );
    // This process has none of the application's operations and tools, which says nothing of the run.
    const run = heldUp?.reason === 'newer-format' ? { ...found, heldUp } : found;
    await (values.json ? printJson(run) : print(describe(run)));
  },
});

function section(title: string, rows: Parameters<typeof table>[0]): string[] {
  return rows.length > 0 ? [`${title}\n${table(rows, '  ')}`] : [];
}

function describe(run: RunTimeline): string {
  const { usage, unknownOutcome: doubt } = run;
  const spent = `${run.steps} steps, ${usage.inputTokens} tokens in, ${usage.outputTokens} out`;
  const facts = [
    ['Operation', run.operationName],
    ['Status', [run.status, run.failureMessage].filter(Boolean).join('. ')],
    ['Tenant', run.tenantId],
    ['Principal', run.principalId],
    ['Created', run.createdAt],
    ['Updated', run.updatedAt],
    ...(run.heldUp ? [['Held up', 'a later release of Toolgate has written to it']] : []),
    run.pruned ? ['Pruned', 'only the evidence is left'] : ['Usage', spent],
  ];
  const effects = run.effects.map((each) => [each.toolName, each.status, each.idempotencyKey]);
  const approvals = run.approvals.map((each) => [
    each.approvalId,
    each.kind,
    each.toolName,
    each.status,
    each.decisions.map(({ approverId }) => approverId).join(', ') || undefined,
    each.repeatOf && `repeats ${each.repeatOf.workflowRunId} (${each.repeatOf.status})`,
    each.changed && `changed by ${each.changed.approverId}`,
    each.summary,
  ]);
  const evidence = run.evidence.map((record) => [
    record.sequence,
    record.time,
    record.family,
    record.enforcementPoint ?? record.event,
    record.toolName ?? record.modelName,
    record.decision,
    record.reasonCode,
    record.actorId,
    record.repeatOf && `repeats ${record.repeatOf}`,
  ]);
  const unsettled = doubt
    ? [
        ['Tool', doubt.toolName],
        ['Key', doubt.idempotencyKey],
        ['Started', doubt.startedAt],
        ['Error', doubt.error && `${doubt.error.name}: ${doubt.error.message}`],
        ['Needs', doubt.permission],
        ['Can be ruled out', doubt.settlesAt],
      ]
    : [];
  return [
    ...section(`Run ${run.workflowRunId}`, facts),
    ...section('Outcome to settle', unsettled),
    ...section('Effects', effects),
    ...section('Approvals', approvals),
    ...run.approvals.flatMap(describeSources),
    ...section('Evidence', evidence),
  ].join('\n\n');
}
