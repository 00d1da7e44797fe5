import { storedForm, toPrincipal, type PrincipalLike } from '../contracts/principal.js';
import type { PauseKey, PauseRecord } from '../contracts/store-controls.js';
import { hasHadName } from '../declare/lineage.js';
import { readReason, recordAction } from '../journal/operator-actions.js';
import type { RunJournal } from '../journal/run-journal.js';
import { covers } from '../policy/pauses.js';
import { NameBook } from '../registry/renames/name-book.js';
import { outlastPermits } from '../runner/start-permits.js';
import { PauseException } from '../shared/errors/run-exceptions.js';
import { IntegrityException, StoreException } from '../shared/errors/store-exceptions.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { optionCheck } from '../shared/option-names.js';
import { isoTime } from '../state/describe.js';
import type { Runtime } from './runtime.js';
import type { Services } from './services.js';

/** The operation of the runs that record pauses. */
const CONTROLS_OPERATION = 'toolgate:controls';

/** Which writes to pause or unpause, and on whose word. */
export interface PauseOptions {
  /** A tool that writes, by its name or a former one. Leave it out for every write. */
  readonly toolName?: string;
  /** Leave it out for every tenant or, if `by` has a tenant, for that one. */
  readonly tenantId?: string | number | bigint;
  /** An operator who has a tenant acts within it. */
  readonly by: PrincipalLike;
  readonly reason: string;
}

/** A pause that is in force. */
export interface Pause {
  /** Absent if it covers every write. */
  readonly toolName?: string;
  /** Absent if it covers every tenant. */
  readonly tenantId?: string;
  /** One of the tenant's own operators set it, so they can lift it too. */
  readonly byTenant: boolean;
  readonly pausedBy: string;
  /** An ISO time. */
  readonly pausedAt: string;
  /** Absent if the secret that encrypted it is gone. */
  readonly reason?: string;
  /** The run whose evidence records it. */
  readonly workflowRunId: string;
}

const findUnknownOptions = optionCheck<PauseOptions>(
  { toolName: true, tenantId: true, by: true, reason: true },
  { tool: 'Did you mean "toolName"?' },
);

/**
 * Stops writes on every replica until further notice. It is a trusted, in-process API: it keeps an
 * operator within their tenant, and checks no permission.
 *
 * @example
 * await controls.pause({ toolName: 'refund', by: operator, reason: 'The PSP pays twice' });
 */
export class Controls {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /**
   * Once this has resolved, no write that it covers starts on any replica. That takes a moment, and
   * writes that had started go on. If the same pause is in force already, that one stays.
   */
  async pause(options: PauseOptions): Promise<Pause> {
    const services = await this.runtime.start();
    const { store, keyring } = services;
    const request = await readRequest(services, options);
    const { key, by, reason } = request;
    let pause = (await store.listPauses(key.tenantId)).find(
      (each) => hasScope(each, key) && each.byTenant === key.byTenant,
    );
    if (!pause) {
      const journal = recordOf(services, 'paused', request);
      const sealed = keyring.seal(reason, placeOf(journal.id));
      pause = { ...key, runId: journal.id, pausedBy: by.id, pausedAt: journal.now(), sealed };
      if (await journal.commit({ addPause: pause })) throw notStored();
    }
    await outlastPermits(store);
    return describePause(services, pause);
  }

  /**
   * Lifts the pause with exactly this tool and tenant, and gives those that still cover some of the
   * same writes. The runs that waited go on by themselves. It may be repeated.
   */
  async unpause(options: PauseOptions): Promise<Pause[]> {
    const services = await this.runtime.start();
    const { store } = services;
    const request = await readRequest(services, options);
    const { key } = request;
    const pauses = await store.listPauses(key.tenantId ?? undefined);
    const lifted = pauses.filter((each) => hasScope(each, key) && (each.byTenant || !key.byTenant));
    if (lifted.length > 0) {
      const journal = recordOf(services, 'unpaused', request);
      if (await journal.commit({ removePauses: lifted })) throw notStored();
    } else if (pauses.some((each) => covers(each, key))) {
      const isOwn = (each: PauseKey) => !covers(each, key) || each.byTenant || !key.byTenant;
      throw new PauseException(pauses.every(isOwn) ? 'wider-pause' : 'set-from-outside');
    }
    await store.wakePaused(store.now(), key.tenantId ?? undefined);
    const overlaps = ({ tool }: PauseKey) => tool === null || (key.tool ?? tool) === tool;
    return pauses
      .filter((each) => !lifted.includes(each) && overlaps(each))
      .map((each) => describePause(services, each));
  }

  /** The pauses in force, oldest first: all of them, or those that cover some of a tenant's writes. */
  async list(query: { tenantId?: string } = {}): Promise<Pause[]> {
    const services = await this.runtime.start();
    const pauses = await services.store.listPauses(query.tenantId);
    return pauses.map((pause) => describePause(services, pause));
  }
}

const placeOf = (runId: string) => `pause ${runId}`;
const notStored = () => new StoreException('The store refused the change to its pauses.');
const hasScope = (a: PauseKey, b: PauseKey) => a.tenantId === b.tenantId && a.tool === b.tool;

/** A slip here would pause or unpause more than was meant, so nothing doubtful is let through. */
async function readRequest(services: Services, options: PauseOptions) {
  const [unknown] = findUnknownOptions(options);
  if (unknown) throw new UsageException(`${unknown.problem} ${unknown.remedy}`);
  const by = toPrincipal(options?.by, 'operator');
  const reason = readReason(options.reason);
  const { toolName, tenantId: given } = options;
  if (given === null) throw new UsageException('`tenantId` cannot be null. Leave it out instead.');
  const named = toPrincipal({ id: by.id, tenantId: given }, 'pause').tenantId;
  const byTenant = by.tenantId !== undefined;
  if (byTenant && (named ?? by.tenantId) !== by.tenantId) throw new PauseException('other-tenant');
  const tool = toolName === undefined ? null : await storedNameOf(services, toolName);
  return { key: { tenantId: named ?? by.tenantId ?? null, tool, byTenant }, by, reason };
}

/** The store knows the tools of every replica, so a process can pause one that it does not have. */
async function storedNameOf({ registry, store }: Services, name: string): Promise<string> {
  const tool = [...registry.tools.values()].find((each) => hasHadName(each, name));
  if (tool?.writes) return tool.lineage.storedAs;
  const book = new NameBook(store);
  if (!tool && typeof name === 'string') await book.read();
  const storedAs = book.storedAs('tool', name);
  if (storedAs === undefined) throw new PauseException('unknown-tool');
  return storedAs;
}

function presentName({ registry }: Services, storedAs: string | null): string | undefined {
  if (storedAs === null) return undefined;
  const tools = [...registry.tools.values()];
  return tools.find(({ lineage }) => lineage.storedAs === storedAs)?.name ?? storedAs;
}

/** Evidence belongs to runs, so each change is a run of its own, of the tenant that it concerns. */
function recordOf(
  services: Services,
  event: 'paused' | 'unpaused',
  { key, by, reason }: Awaited<ReturnType<typeof readRequest>>,
): RunJournal {
  const journal = services.journals.create(
    CONTROLS_OPERATION,
    { type: 'started', principal: storedForm(by), attributes: {} },
    { requestKey: null, conversationKey: null },
  );
  const { tenantId, byTenant } = key;
  const isFromOutside = tenantId !== null && !byTenant;
  const owner = isFromOutside ? services.journals.ownerOfTenant(tenantId) : journal.record.owner;
  journal.record = { ...journal.record, tenantId, owner };
  const actor = recordAction(journal, { action: event, actorId: by.id, reason });
  journal.note({ family: 'control', event, toolName: presentName(services, key.tool), ...actor });
  journal.moveTo({ status: 'completed' });
  return journal;
}

function describePause(services: Services, pause: PauseRecord): Pause {
  let reason: string | undefined;
  try {
    reason = services.keyring.open(pause.sealed, placeOf(pause.runId), 'The reason for a pause');
  } catch (error) {
    if (!(error instanceof IntegrityException)) throw error;
  }
  return {
    toolName: presentName(services, pause.tool),
    tenantId: pause.tenantId ?? undefined,
    byTenant: pause.byTenant,
    pausedBy: pause.pausedBy,
    pausedAt: isoTime(pause.pausedAt),
    reason,
    workflowRunId: pause.runId,
  };
}
