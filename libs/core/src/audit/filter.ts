import { UsageException } from '../shared/errors/usage-exception.js';
import { isRunId, viewsIdOf } from '../journal/run-record.js';
import type { EvidenceQuery } from '../contracts/store.js';
import type { ExportScope } from './format.js';

/** Selects whole runs, since part of a chain cannot be verified. */
export interface EvidenceFilter {
  readonly workflowRunId?: string;
  /** `null` selects the runs that have no tenant. Leave the key out to select every tenant. */
  readonly tenantId?: string | null;
  /** Runs last changed at or after this: a date, or an ISO date or time with its zone. */
  readonly from?: Date | string;
  /** Runs created before this. */
  readonly to?: Date | string;
}

const KEYS = ['workflowRunId', 'tenantId', 'from', 'to'];
const ISO_TIME = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d))?$/;

export function readTime(
  name: string,
  given: Date | string | undefined,
  refusal = (message: string) => new UsageException(message),
): string | undefined {
  if (given === undefined) return undefined;
  const time = new Date(given).toJSON() as string | null;
  const day = (typeof given === 'string' ? given : (time ?? '')).match(ISO_TIME)?.[1];
  // `Date` would read 30 February as a day in March.
  if (time && day && new Date(day).toJSON().startsWith(day)) return time;
  throw refusal(
    `\`${name}\` must be a date such as 2026-03-01, or a time with its zone such as 2026-03-01T09:00:00Z.`,
  );
}

/** A slip here would widen an export to other tenants, so nothing doubtful is let through. */
export function readFilter(filter: EvidenceFilter): ExportScope {
  const unknown = Object.keys(filter).find((key) => !KEYS.includes(key));
  if (unknown) throw new UsageException(`\`${unknown}\` is not a filter. Use ${KEYS.join(', ')}.`);
  const { workflowRunId, tenantId } = filter;
  if ('workflowRunId' in filter && !isRunId(workflowRunId)) {
    throw new UsageException('`workflowRunId` is not the id of a run.');
  }
  if ('tenantId' in filter && tenantId !== null && (typeof tenantId !== 'string' || !tenantId)) {
    throw new UsageException(
      "`tenantId` must be a tenant's id, or null for runs without one. Leave it out for all tenants.",
    );
  }
  const [from, to] = [readTime('from', filter.from), readTime('to', filter.to)];
  if (from && to && from >= to) throw new UsageException('`from` must be before `to`.');
  const entries = Object.entries({ workflowRunId, tenantId, from, to });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function queryOf({ workflowRunId, tenantId, from, to }: ExportScope): EvidenceQuery {
  return {
    runIds: workflowRunId === undefined ? undefined : [workflowRunId, viewsIdOf(workflowRunId)],
    tenantId,
    from: from === undefined ? undefined : Date.parse(from),
    to: to === undefined ? undefined : Date.parse(to),
  };
}
