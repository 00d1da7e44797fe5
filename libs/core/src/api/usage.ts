import { readFilter } from '../audit/filter.js';
import type { TokenUsage } from '../contracts/model-provider.js';
import { USAGE_COUNTERS, type UsageCounts, type UsageKey } from '../contracts/store-usage.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { loggable } from '../shared/logger.js';
import { optionCheck } from '../shared/option-names.js';
import { within } from '../shared/time.js';
import type { Runtime } from './runtime.js';

/** How long a query waits for the runs of release 0.1 to be counted. */
const PATIENCE_MS = 2000;

/** What usage can be summed by, and the fields that this gives each row. */
export interface UsageGroups {
  tenant: { readonly tenantId: string | null };
  /** An id means one person only within its tenant. */
  principal: { readonly tenantId: string | null; readonly principalId: string | null };
  operation: { readonly operationName: string };
  /** Null for runs in which no model replied. */
  model: { readonly providerName: string | null; readonly modelName: string | null };
  /** A UTC day, such as `2026-03-01`. */
  day: { readonly day: string };
}

/** One of `'tenant'`, `'principal'`, `'operation'`, `'model'` and `'day'`. */
export type UsageGroup = keyof UsageGroups;

/** Selects usage, and says how to group it. */
export interface UsageQuery<By extends UsageGroup = UsageGroup> {
  /** `null` selects the runs that have no tenant. Leave the key out to select every tenant. */
  readonly tenantId?: string | null;
  /** The first UTC day, such as `2026-03-01`. */
  readonly from?: Date | string;
  /** The UTC day after the last. */
  readonly to?: Date | string;
  readonly by: By | readonly By[];
}

/** A sum of usage. */
export interface UsageTotals extends TokenUsage {
  /** In the currency of the aliases' `prices`. Absent unless the cost of everything here is known. */
  readonly cost?: number;
  /** The cost of what had a price. When `cost` is absent, the true cost is more than this. */
  readonly pricedCost: number;
  /** Input and output tokens of models that had no `prices`. */
  readonly unpricedTokens: number;
  /** Replies from models. */
  readonly requests: number;
  /** Replies for which the provider reported no tokens. */
  readonly unreportedRequests: number;
  readonly runs: number;
  /** Runs that release 0.1 pruned or erased, and whose tokens are therefore not known. */
  readonly runsOfUnknownUsage: number;
  /** The calls that were asked for, whether or not they ran. */
  readonly calls: number;
  /** The times that a gate said no. */
  readonly denials: number;
  /** Requests that approvers approved or rejected. */
  readonly decidedApprovals: number;
  /** The mean time that those waited. Absent if there were none. */
  readonly meanApprovalMs?: number;
}

type FieldsOf<By extends UsageGroup> = {
  [Group in By]: (fields: UsageGroups[Group]) => void;
}[By] extends (fields: infer All) => void
  ? All
  : never;

/** What `toolgate.usage` gives. */
export interface UsageReport<By extends UsageGroup = UsageGroup> {
  /** One for each group that used anything, in the order of the groups' names. */
  readonly rows: readonly (FieldsOf<By> & UsageTotals)[];
  readonly total: UsageTotals;
  /** Present while the runs that release 0.1 stored are still being counted. */
  readonly incomplete?: true;
}

/** For each group, its fields in a row and their names in the store. */
const FIELDS: { [Group in UsageGroup]: Record<keyof UsageGroups[Group], keyof UsageKey> } = {
  tenant: { tenantId: 'tenantId' },
  principal: { tenantId: 'tenantId', principalId: 'principalId' },
  operation: { operationName: 'operation' },
  model: { providerName: 'provider', modelName: 'model' },
  day: { day: 'day' },
};

const checkQuery = optionCheck<UsageQuery>({ tenantId: true, from: true, to: true, by: true });

function readDay(name: string, time: string | undefined): string | undefined {
  if (time === undefined || time.endsWith('T00:00:00.000Z')) return time?.slice(0, 10);
  throw new UsageException(
    `Usage is kept by UTC day, so \`${name}\` must be a day such as ${time.slice(0, 10)}, with no time.`,
  );
}

function readQuery(query: UsageQuery | undefined) {
  const [unknown] = checkQuery(query);
  if (unknown) throw new UsageException(`${unknown.problem} ${unknown.remedy}`);
  const { by = [], ...filter } = query ?? {};
  const groups = [by].flat();
  if (groups.length === 0 || !groups.every((group) => Object.hasOwn(FIELDS, group)))
    throw new UsageException(`\`by\` must be one or more of ${Object.keys(FIELDS).join(', ')}.`);
  const { tenantId, from, to } = readFilter(filter);
  return {
    fields: [...new Map(groups.flatMap((group) => Object.entries(FIELDS[group])))],
    tenantId: tenantId === null ? '' : tenantId,
    from: readDay('from', from),
    to: readDay('to', to),
  };
}

function totalsOf(counts: UsageCounts): UsageTotals {
  const { unpricedTokens, unreportedRequests, runsOfUnknownUsage, decidedApprovals } = counts;
  const pricedCost = counts.nanoCost / 1e9;
  return {
    ...(unpricedTokens + unreportedRequests + runsOfUnknownUsage === 0 && { cost: pricedCost }),
    pricedCost,
    inputTokens: counts.inputTokens,
    outputTokens: counts.outputTokens,
    cacheReadTokens: counts.cacheReadTokens,
    cacheWriteTokens: counts.cacheWriteTokens,
    reasoningTokens: counts.reasoningTokens,
    unpricedTokens,
    requests: counts.requests,
    unreportedRequests,
    runs: counts.runs,
    runsOfUnknownUsage,
    calls: counts.calls,
    denials: counts.denials,
    decidedApprovals,
    ...(decidedApprovals > 0 && {
      meanApprovalMs: Math.round(counts.approvalWaitMs / decidedApprovals),
    }),
  };
}

/** Answers `toolgate.usage`. */
export async function reportUsage<By extends UsageGroup>(
  runtime: Runtime,
  query: UsageQuery<By>,
): Promise<UsageReport<By>> {
  const { fields, ...filter } = readQuery(query);
  const { store, usageBackfill, logger } = await runtime.start();
  let incomplete = await store.hasUncountedRuns?.();
  if (incomplete) {
    const counting = usageBackfill.countAll().catch((error: unknown) => {
      logger.error(`The runs of release 0.1 could not be counted: ${loggable(error)}`);
    });
    await within(PATIENCE_MS, counting);
    incomplete = await store.hasUncountedRuns?.();
  }

  const groupBy = fields.map(([, stored]) => stored);
  const sums = await store.sumUsage({ ...filter, groupBy });
  sums.sort((a, b) => {
    const first = groupBy.find((name) => a[name] !== b[name]);
    return first === undefined ? 0 : a[first] < b[first] ? -1 : 1;
  });
  const rows = sums.map((sum) => {
    const names = Object.fromEntries(fields.map(([name, stored]) => [name, sum[stored] || null]));
    return Object.assign(names, totalsOf(sum));
  });
  const total = Object.fromEntries(
    USAGE_COUNTERS.map((name) => [name, sums.reduce((all, sum) => all + sum[name], 0)]),
  );
  return {
    rows: rows as unknown as UsageReport<By>['rows'],
    total: totalsOf(total as UsageCounts),
    ...(incomplete && { incomplete }),
  };
}
