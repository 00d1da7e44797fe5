import type { UsageGroup, UsageTotals } from '#core';
import { defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, warn } from '../output.js';
import { READER_OPTIONS, withReader } from '../reader.js';
import { readTenant, TENANT_OPTIONS } from '../tenant.js';

const HEADINGS = {
  day: 'DAY',
  tenantId: 'TENANT',
  principalId: 'PRINCIPAL',
  operationName: 'OPERATION',
  providerName: 'PROVIDER',
  modelName: 'MODEL',
} as const;

const money = new Intl.NumberFormat('en', {
  useGrouping: false,
  minimumFractionDigits: 2,
  maximumFractionDigits: 9,
});

function costOf({ cost, pricedCost }: UsageTotals): string {
  if (cost !== undefined) return money.format(cost);
  return pricedCost > 0 ? `over ${money.format(pricedCost)}` : 'unknown';
}

const figuresOf = (totals: UsageTotals) => [
  totals.runs,
  totals.calls,
  totals.denials,
  totals.inputTokens,
  totals.outputTokens,
  costOf(totals),
];

export const usage = defineCommand({
  options: {
    by: {
      value: 'group',
      repeats: true,
      help: 'tenant, principal, operation, model or day. Repeat it to combine them. Default: day',
    },
    from: { value: 'day', help: 'The first UTC day, such as 2026-03-01' },
    to: { value: 'day', help: 'The UTC day after the last' },
    ...TENANT_OPTIONS,
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  notes: "Cost is in the currency of the aliases' prices. --json has more figures.",
  async run(values) {
    const { from, to, by = ['day'] } = values;
    const query = { ...readTenant(values), from, to, by: by as UsageGroup[] };
    const report = await withReader(values, (toolgate) => toolgate.usage(query));
    const { rows, total, incomplete } = report;
    if (incomplete) warn('The application has not yet counted all the runs of release 0.1.');
    if (values.json) return printJson(report);
    if (!rows[0]) return print('Nothing was used.');

    const fields = Object.keys(rows[0]).filter((name) => Object.hasOwn(HEADINGS, name));
    const names = fields as (keyof typeof HEADINGS)[];
    const figures = ['RUNS', 'CALLS', 'DENIALS', 'INPUT', 'OUTPUT', 'COST'];
    const lines = table([
      [...names.map((name) => HEADINGS[name]), ...figures],
      ...rows.map((row) => [...names.map((name) => row[name] ?? undefined), ...figuresOf(row)]),
      [...names.map((_, index) => (index === 0 ? 'Total' : '')), ...figuresOf(total)],
    ]);
    const gaps = Object.entries({
      'Tokens that had no price': total.unpricedTokens,
      'Replies that reported no tokens': total.unreportedRequests,
      'Runs that release 0.1 pruned, whose tokens are not known': total.runsOfUnknownUsage,
    }).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}` : []));
    return print([lines, gaps.join('\n')].filter(Boolean).join('\n\n'));
  },
});
