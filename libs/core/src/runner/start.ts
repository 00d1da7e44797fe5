import { identityOf, storedForm, type Principal } from '../contracts/principal.js';
import { RunStateException } from '../shared/errors/run-exceptions.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import type { Started } from '../state/entries.js';
import type { RunJournal } from '../journal/run-journal.js';
import { tampered } from '../journal/run-record.js';
import { isOver } from '../state/run-state.js';
import { endRun } from '../journal/transitions.js';
import type { ModelToolCall, UserMessage } from '../contracts/model-provider.js';
import type { CompiledOperation, DirectSelection } from '../declare/operation.js';
import type { Attributes } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import type { Attendant } from './active-run.js';
import { fromRun } from './conclusion.js';
import { drive, type Finished } from './drive.js';
import type { Engine } from './engine.js';
import { follow } from './follow.js';
import { leaseOf } from './lease.js';
import { stopLater, toException } from './stop.js';

/** What a new run is asked to do: answer a message, or take given calls through the gates. */
export interface RunRequest {
  readonly operation: CompiledOperation;
  readonly principal: Principal | undefined;
  readonly attributes: Attributes;
  readonly idempotencyKey?: string;
  readonly conversationId?: string;
  readonly message?: UserMessage;
  readonly direct?: {
    readonly selection: DirectSelection;
    readonly calls: readonly ModelToolCall[];
  };
}

/** Starts a run, or rejoins the one that has the same idempotency key. */
export function start(
  engine: Engine,
  request: RunRequest,
  attendant: Attendant,
): Promise<Finished> {
  const { operation, principal } = request;
  const journal = createJournal(engine, request);
  const { requestKey, conversationKey } = journal.record;
  const rejoin = (id: string) => follow(engine, id, { ...attendant, principal });
  const driveOwn = () =>
    drive(engine, journal, { operation, mode: 'first', principal, ...attendant }).then(
      (finished) => finished ?? rejoin(journal.id),
    );

  // Keys are taken before anything else happens. Without any, the first commit can wait.
  const running =
    requestKey || conversationKey
      ? takeKeys(engine, journal, operation, attendant).then((firstId) =>
          firstId === undefined ? driveOwn() : rejoin(firstId),
        )
      : driveOwn();
  return running.catch((error: unknown) => {
    throw toException(error);
  });
}

/** Stores a run with its keys, or gives the id of the run that has its idempotency key. */
async function takeKeys(
  engine: Engine,
  journal: RunJournal,
  operation: CompiledOperation,
  attendant: Attendant,
): Promise<string | undefined> {
  const { requestKey } = journal.record;
  for (;;) {
    attendant.halt.check();
    const refusal = await journal.commit().catch((thrown: unknown) => {
      const error = fromRun(toException(thrown), journal.state);
      stopLater(engine, journal, leaseOf(journal), { operation, mode: 'first', error });
      throw error;
    });
    if (!refusal || !('runId' in refusal)) return undefined;
    if (refusal.reason === 'conversation-taken') {
      await takeConversation(engine, refusal.runId);
      continue;
    }
    const first = await engine.journals.load(refusal.runId);
    if (first.record.requestKey !== requestKey)
      throw tampered(first.id, 'it is not the run of this key');
    if (!first.pruned && first.state.start.requestDigest !== journal.state.start.requestDigest) {
      throw fromRun(new RunStateException('idempotency-conflict'), first.state);
    }
    return first.id;
  }
}

function createJournal(
  { journals, keyring, identifiesCallers }: Engine,
  request: RunRequest,
): RunJournal {
  const { operation, principal, attributes, idempotencyKey, message, direct } = request;
  const isNobody = identifiesCallers && !principal;
  const conversationId = isNobody ? undefined : request.conversationId;
  if (conversationId !== undefined && operation.options.toolExecution === 'pass-through') {
    throw new UsageException(
      'A pass-through operation cannot keep a conversation: its calls get no results.',
    );
  }

  const who = identityOf(principal);
  const calls = direct?.calls.map(({ name, arguments: text }) => [name, text]);
  // A retry's message may differ, since the body that builds it can read what the first try wrote.
  const requestDigest =
    idempotencyKey === undefined
      ? undefined
      : keyring.digest('request', canonical([conversationId, calls]));
  // Callers who are nobody all look alike, so among them only an identical request rejoins.
  const requestScope = [who, operation.name, idempotencyKey, isNobody ? [message, calls] : null];
  const started: Started = {
    type: 'started',
    principal: principal && storedForm(principal),
    attributes,
    conversationId,
    message,
    direct: direct?.selection,
    requestDigest,
  };
  const journal = journals.create(operation.name, started, {
    requestKey:
      idempotencyKey === undefined
        ? null
        : keyring.digest('request-key', JSON.stringify(requestScope)),
    conversationKey:
      conversationId === undefined
        ? null
        : keyring.digest('conversation', who + JSON.stringify(conversationId)),
  });
  if (direct)
    journal.append({
      type: 'replied',
      message: { role: 'assistant', text: '', calls: direct.calls },
    });
  return journal;
}

/** A new message replaces an interrupted run, whose writes join the history. Any other run wins. */
function takeConversation({ journals }: Engine, holderId: string): Promise<void> {
  return journals.update(holderId, (holder) => {
    const { status } = holder.state;
    if (status === 'interrupted')
      endRun(holder, { status: 'cancelled' }, { reasonCode: 'new-message' });
    else if (!isOver(status)) throw new RunStateException('conversation-busy', holderId);
    else if (holder.record.conversationKey)
      throw tampered(holderId, 'it is over, yet holds a conversation');
  });
}
