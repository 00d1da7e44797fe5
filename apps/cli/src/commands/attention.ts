import { ATTENTION_KINDS, type AttentionItem, type AttentionKind, type Store } from '#core';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { OPERATOR_OPTIONS, readOperator, readRunId } from '../operator.js';
import { print, printJson, table } from '../output.js';
import { READER_OPTIONS, withWriter, withReader } from '../reader.js';

/** A command has no operations or tools, and a write's input and error are content. */
function forTerminal(item: AttentionItem) {
  if (item.kind === 'held-up' && item.reason.startsWith('unknown-'))
    return { ...item, reason: 'not-taken' as const, toolName: undefined };
  if (item.kind !== 'unknown-outcome') return item;
  const { input: _, error: __, ...outcome } = item.outcome;
  return { ...item, outcome };
}

function detailOf(item: ReturnType<typeof forTerminal>): string {
  switch (item.kind) {
    case 'conflict':
      return item.conflicts
        .map(({ toolName, happened }) => `${toolName} ${happened ? 'did' : 'did not'} happen`)
        .join(', ');
    case 'unknown-outcome':
      return `${item.outcome.toolName}, key ${item.outcome.idempotencyKey}`;
    case 'stopped':
      if (item.owedTool) return `${item.run.status} at the approved ${item.owedTool}`;
      return `${item.run.status} after ${item.effects.map(({ toolName }) => toolName).join(', ')}`;
    case 'held-up':
      return item.reason;
    case 'undelivered':
      return `${item.delivery.type} to ${item.delivery.listener}, delivery ${item.delivery.deliveryId}`;
  }
}

export const attentionList = defineCommand({
  options: {
    tenant: { value: 'id', help: "This tenant's items. Without it, those that have no tenant" },
    kind: { value: 'kind', help: `Only one of ${ATTENTION_KINDS.join(', ')}` },
    cursor: { value: 'cursor', help: 'Go on from an earlier page' },
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  async run(values) {
    const { tenant: tenantId, cursor } = values;
    const query = { tenantId, cursor, kind: values.kind as AttentionKind | undefined };
    const page = await withReader(values, ({ attention }) => attention.list(query));
    const items = page.items.map(forTerminal);
    if (values.json) return printJson({ ...page, items });
    const among = tenantId === undefined ? ' among the runs without a tenant. Try --tenant' : '';
    if (items.length === 0) return print(`Nothing needs a person${among}.`);
    const rows = items.map((item) => {
      const { workflowRunId, operationName } = item.run;
      return [item.kind, item.since, workflowRunId, operationName, detailOf(item)];
    });
    const more = page.nextCursor ? `\nThere is more: --cursor ${page.nextCursor}` : '';
    await print(table([['KIND', 'SINCE', 'RUN', 'OPERATION', 'DETAIL'], ...rows]) + more);
  },
});

export const attentionAcknowledge = defineCommand({
  options: { kind: { value: 'kind', help: 'conflict or stopped. Required' }, ...OPERATOR_OPTIONS },
  async run(values, argument) {
    const [{ by, reason }, { kind }, id] = [readOperator(values), values, readRunId(argument)];
    if (kind !== 'conflict' && kind !== 'stopped')
      throw new CliError('Give --kind conflict or --kind stopped.');
    await withWriter(values, async ({ attention, runs }) => {
      const { tenantId } = await runs.get(id);
      await attention.acknowledge(id, { kind, by: { ...by, tenantId }, reason });
    });
    await print('Acknowledged.');
  },
});

/** The operator of a command may act in any tenant, so they are taken to be of the delivery's. */
async function inTenantOf(store: Store, deliveryId: string, by: { id: string }) {
  return { ...by, tenantId: (await store.deliveries.find(deliveryId))?.tenantId ?? undefined };
}

export const attentionRetry = defineCommand({
  options: { by: OPERATOR_OPTIONS.by, ...READER_OPTIONS },
  notes: 'A replica that has the listener sends the event. This command calls no listener.',
  async run(values, argument) {
    const [id, deliveryId] = [values.by, argument.trim()];
    if (!id) throw new CliError('Say who you are with --by.');
    await withWriter(values, async ({ deliveries }, store) =>
      deliveries.retry(deliveryId, { by: await inTenantOf(store, deliveryId, { id }) }),
    );
    await print('The event is due. A replica that has its listener will send it.');
  },
});

export const attentionDiscard = defineCommand({
  options: OPERATOR_OPTIONS,
  async run(values, argument) {
    const [{ by, reason }, deliveryId] = [readOperator(values), argument.trim()];
    await withWriter(values, async ({ deliveries }, store) =>
      deliveries.discard(deliveryId, { by: await inTenantOf(store, deliveryId, by), reason }),
    );
    await print('Discarded.');
  },
});
