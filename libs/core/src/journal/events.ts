import { randomUUID } from 'node:crypto';
import type { EventRecord } from '../contracts/delivery-store.js';
import type { LifecycleDetail, LifecycleEvent } from '../contracts/lifecycle-event.js';
import type { Store } from '../contracts/store.js';
import type { Keyring } from '../shared/crypto/keyring.js';
import { isoTime } from '../state/describe.js';
import type { RunState } from '../state/run-state.js';
import type { UnsignedRecord } from './run-record.js';

/** Lets the process that made a change be the one that tells of it. */
const HEAD_START_MS = 500;

interface EventContext {
  readonly keyring: Keyring;
  readonly store: Pick<Store, 'now'>;
  mayBeHeard(type: LifecycleEvent['type']): boolean;
}

/** The events of one commit. */
export interface CommitEvents {
  readonly events: readonly LifecycleEvent[];
  /** Those of them that the store keeps for their listeners. */
  readonly stored?: readonly EventRecord[];
}

const digits = (count: number, length: number) => count.toString(36).padStart(length, '0');

/** `position` is the event's place in the commit that made this version of the run. */
export function toEvent(
  detail: LifecycleDetail,
  run: UnsignedRecord,
  at: number,
  position = 0,
): LifecycleEvent {
  // A store that is restored from a backup reaches the same version twice, with other events.
  const nonce = randomUUID().slice(0, 8);
  return {
    eventId: `${run.id}_${digits(run.version, 5)}${digits(position, 3)}${nonce}`,
    occurredAt: isoTime(at),
    workflowRunId: run.id,
    operationName: run.operation,
    principalId: run.principalId ?? undefined,
    tenantId: run.tenantId ?? undefined,
    ...detail,
  };
}

/** Makes the events of the commit that will store `run`, and seals those that must not be lost. */
export function eventsOf(
  details: readonly LifecycleDetail[],
  run: UnsignedRecord,
  state: RunState,
  context: EventContext,
): CommitEvents {
  const events = details.map((detail, index) => toEvent(detail, run, run.updatedAt, index));
  const stored = events
    .filter((event) => isKept(event, state, context))
    .map((event) => ({
      id: event.eventId,
      type: event.type,
      sealed: context.keyring.seal(JSON.stringify(event), eventPlace(event.eventId)),
      dueAt: context.store.now() + HEAD_START_MS,
    }));
  return stored.length > 0 ? { events, stored } : { events };
}

function isKept(event: LifecycleEvent, state: RunState, context: EventContext): boolean {
  if (event.type !== 'run.completed' && event.type !== 'run.failed') return true;
  if (state.hasWaited || state.calls.some(({ approvals }) => approvals.length > 0)) return true;
  // Writes that waited for nobody are many, so the store is spared them if nobody listens.
  return event.effects.length > 0 && context.mayBeHeard(event.type);
}

export function openEvent(keyring: Keyring, eventId: string, sealed: Uint8Array): LifecycleEvent {
  return JSON.parse(keyring.open(sealed, eventPlace(eventId), `Event ${eventId}`));
}

function eventPlace(eventId: string): string {
  return `event ${eventId}`;
}
