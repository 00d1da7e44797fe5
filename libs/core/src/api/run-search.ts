import { setImmediate } from 'node:timers/promises';
import { readTime } from '../audit/filter.js';
import { RUN_STATUSES, type RunRecord, type RunStatus } from '../contracts/store-records.js';
import type { RunEvidence, RunQuery } from '../contracts/store.js';
import { checkedChain } from '../journal/evidence-chain.js';
import { runIdFloor, isAuthentic, isViewsId } from '../journal/run-record.js';
import { IntegrityException } from '../shared/errors/store-exceptions.js';
import { InvalidRequestException, UsageException } from '../shared/errors/usage-exception.js';
import { readPageRequest, toPage, type Page, type PageRequest } from '../shared/page.js';
import type { HeldUp } from '../state/held-up.js';
import { recordedCalls, type RecordedCall } from '../state/recorded-calls.js';
import { isOver } from '../state/run-state.js';
import { headerOf, heldUpBy, type RunHeader } from './run-views.js';
import type { Services } from './services.js';

/** Selects one tenant's runs. A run has to match all that is given. */
export interface RunFilter {
  /** Without it, the runs that have no tenant. */
  readonly tenantId?: string;
  /** The requester. */
  readonly principalId?: string;
  /** A tool that was called, even if the call did not run. Any of its names finds all of them. */
  readonly toolName?: string;
  /** Any of an operation's names finds all of them. */
  readonly operationName?: string;
  readonly status?: RunStatus;
  /** Started at or after this: a date, or an ISO date or time with its zone. */
  readonly from?: Date | string;
  /** Started before this. */
  readonly to?: Date | string;
  /** The id of a run or of one of its approvals, or the idempotency key of one of its writes. */
  readonly workflowRunId?: string;
  /** Only runs with a write of unknown outcome, cancelled ones included. */
  readonly unsettled?: boolean;
}

/** A run in a list. */
export interface ListedRun extends RunHeader {
  /** What it called, in order. */
  readonly calls: readonly RecordedCall[];
  /** Why this process could not continue the run. */
  readonly heldUp?: HeldUp;
}

const NAMES = ['tenantId', 'principalId', 'toolName', 'operationName', 'workflowRunId'] as const;
const KEYS = [...NAMES, 'status', 'from', 'to', 'unsettled', 'limit', 'cursor'];
const RUN_ID = /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})([-_]\d+)?$/;

const invalid = (message: string) => new InvalidRequestException('filter', message);

export async function searchRuns(
  services: Services,
  request: RunFilter & PageRequest,
): Promise<Page<ListedRun>> {
  const { limit } = readPageRequest(request);
  const { id, ...query } = readQuery(services, request);
  const found: ListedRun[] = [];
  for (let { beforeId } = query; ;) {
    const records = await candidates(services, id, { ...query, beforeId, limit: limit + 1 });
    const runs = await withCalls(
      services,
      records.filter((record) => matches(record, query)),
    );
    const { tools } = query;
    found.push(
      ...runs.filter(
        ({ calls }) => !tools || calls.some(({ toolName = '' }) => tools.includes(toolName)),
      ),
    );
    beforeId = records[limit]?.id;
    if (beforeId === undefined || found.length > limit) break;
    // SQLite answers at once, so a long search would starve the event loop.
    await setImmediate();
  }

  const page = toPage(found, limit, ({ workflowRunId }) => workflowRunId);
  const items: ListedRun[] = [];
  // One at a time, since a journal can be large.
  for (const run of page.items)
    items.push(isOver(run.status) ? run : { ...run, heldUp: await findHeldUp(services, run) });
  return { ...page, items };
}

/** A slip must not widen a search, so nothing doubtful is let through. */
function readQuery(
  { journals, renames }: Services,
  request: RunFilter & PageRequest,
): Omit<RunQuery, 'limit'> & { id?: string } {
  const unknown = Object.keys(request).find((key) => !KEYS.includes(key));
  if (unknown) throw new UsageException(`\`${unknown}\` is not a filter. Use ${KEYS.join(', ')}.`);
  for (const name of NAMES) {
    const value = request[name];
    // A principal's ids may be numbers, and are stored as text.
    if (value == null || typeof value === 'bigint' || Number.isSafeInteger(value)) continue;
    if (typeof value !== 'string' || !value || value.includes('\0') || !value.isWellFormed())
      throw invalid(`\`${name}\` must be text, and not empty.`);
  }
  const [tenantId, principalId, toolName, operationName, givenId] = NAMES.map((name) =>
    request[name]?.toString(),
  );
  const { status, unsettled, cursor } = request;
  if (status !== undefined && !RUN_STATUSES.includes(status))
    throw invalid(`\`status\` must be one of ${RUN_STATUSES.join(', ')}.`);
  if (cursor !== undefined && RUN_ID.exec(cursor)?.[1] !== cursor) {
    const message = '`cursor` must be the `nextCursor` of an earlier page.';
    throw new InvalidRequestException('page', message);
  }
  const id = givenId && RUN_ID.exec(givenId.trim().toLowerCase())?.[1];
  if (givenId && !id) {
    throw invalid(
      "`workflowRunId` must be the whole id of a run or an approval, or a write's idempotency key.",
    );
  }
  const [fromId, toId] = (['from', 'to'] as const).map((name) => {
    const time = readTime(name, request[name], invalid);
    return time && runIdFloor(Date.parse(time));
  });
  if (fromId && toId && fromId > toId) throw invalid('`from` must be before `to`.');
  return {
    id,
    tenantId: tenantId ?? null,
    owner: principalId ? journals.ownerOf({ id: principalId, tenantId }) : undefined,
    tools: toolName ? renames.allNames('tool', toolName) : undefined,
    operations: operationName ? renames.allNames('operation', operationName) : undefined,
    status,
    unsettled,
    fromId,
    beforeId: cursor && (!toId || cursor < toId) ? cursor : toId,
  };
}

/** The next runs that may match, newest first. */
async function candidates(
  { store, earlierFlags }: Services,
  id: string | undefined,
  query: RunQuery,
): Promise<RunRecord[]> {
  if (id) {
    const run = await store.findRun(id);
    return run ? [run] : [];
  }
  const { tenantId, unsettled, beforeId, limit } = query;
  // Without flags, the store has to look through every cancelled run for the few in doubt.
  if (unsettled && (await earlierFlags.areComplete()))
    return store.listAttention({ tenantId, flag: 'unknown-outcome', beforeId, limit });
  return store.listRuns(query);
}

function matches(run: RunRecord, query: Omit<RunQuery, 'limit'>): boolean {
  const { tenantId, owner = run.owner, status = run.status, operations, unsettled } = query;
  const { fromId = run.id, beforeId } = query;
  return (
    run.tenantId === tenantId &&
    run.owner === owner &&
    run.status === status &&
    (!operations || operations.includes(run.operation)) &&
    (!unsettled || status === 'unknown' || (status === 'cancelled' && run.endedAt === null)) &&
    run.id >= fromId &&
    (!beforeId || run.id < beforeId)
  );
}

/** The calls come from the evidence, which outlives the transcript. */
async function withCalls(services: Services, records: RunRecord[]): Promise<ListedRun[]> {
  const { store, keyring, logger } = services;
  const intact = records.filter((record) => isAuthentic(record, keyring));
  if (intact.length < records.length)
    logger.error('A list of runs leaves out rows that were edited.');
  const runs = intact.filter(({ id }) => !isViewsId(id));
  const calls = new Map<string, RecordedCall[]>();
  if (runs.length > 0) {
    for await (const stored of store.readEvidence({ runIds: runs.map(({ id }) => id) }))
      calls.set(stored.run.id, callsOf(services, stored));
  }
  return runs.map((run) => ({ ...headerOf(run), calls: calls.get(run.id) ?? [] }));
}

function callsOf({ logger }: Services, { run, evidence }: RunEvidence): RecordedCall[] {
  try {
    return recordedCalls(checkedChain(run, evidence), run.status);
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
    logger.error(`A list of runs leaves out some calls: ${error.message}`);
    return [];
  }
}

async function findHeldUp(services: Services, run: RunHeader): Promise<HeldUp | undefined> {
  const { journals, logger } = services;
  try {
    return heldUpBy(services, journals.open(await journals.read(run.workflowRunId)));
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
    logger.error(`A list of runs has a damaged one: ${error.message}`);
    return undefined;
  }
}
