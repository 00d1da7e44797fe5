import type { ChatRequest } from '../contracts/conversation.js';
import type { ModelToolCall } from '../contracts/model-provider.js';
import { identityOf, storedForm, type Principal } from '../contracts/principal.js';
import type { CompiledOperation, DirectSelection } from '../declare/operation.js';
import { argumentsText } from '../declare/request-arguments.js';
import { conversationOf } from '../journal/exchanges.js';
import { toolCalled } from '../declare/toolset.js';
import type { CallerMessage } from '../declare/user-message.js';
import type { RunJournal } from '../journal/run-journal.js';
import { wireName } from '../schema/index.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import type { Attributes } from '../shared/types.js';
import { canonical } from '../shared/values/canonical.js';
import type { Started } from '../state/entries.js';
import { withoutOversized } from '../state/transcript.js';
import type { ParentCall } from '../contracts/scope.js';
import { checkNested } from './nested-runs.js';
import type { RunnerContext } from './runner-context.js';

/** What a new run is asked to do: answer a message, or take given calls through the gates. */
export interface RunRequest {
  readonly operation: CompiledOperation;
  readonly principal: Principal | undefined;
  readonly attributes: Attributes;
  readonly idempotencyKey?: string;
  /** What the operation was called with, which a retry under that key has to match. */
  readonly args?: readonly unknown[];
  readonly conversationId?: string;
  readonly model?: string;
  readonly system?: string;
  readonly parent?: ParentCall;
  readonly chat?: ChatRequest;
  readonly message?: CallerMessage;
  readonly direct?: {
    readonly selection: DirectSelection;
    readonly calls: readonly ModelToolCall[];
  };
}

/** A run that is not stored yet, with the keys that it will hold. */
export function createJournal(
  { journals, keyring, identifiesCallers, settings }: RunnerContext,
  request: RunRequest,
): RunJournal {
  const { operation, principal, attributes, idempotencyKey, direct, args, chat, parent } = request;
  if (parent) checkNested(parent, request);
  // The tool may have made this message of arguments that were steered.
  const message =
    request.message && parent?.sawUntrusted
      ? { ...request.message, trusted: null }
      : request.message;
  const isNobody = identifiesCallers && !principal;
  const conversationId = isNobody ? undefined : request.conversationId;
  if (conversationId !== undefined && operation.kind === 'pass-through') {
    throw new UsageException(
      'A pass-through operation cannot keep a conversation: its calls get no results.',
    );
  }

  const who = identityOf(principal);
  const calls = direct?.calls.map(({ name, arguments: text }) => [
    storedNameOf(operation, name),
    text,
  ]);
  // A retry's message may differ, since the body that builds it can read what the first try wrote.
  const requestDigest =
    idempotencyKey === undefined
      ? undefined
      : keyring.digest('request', canonical([conversationId, calls]));
  // Callers who are nobody all look alike, so among them only an identical request rejoins.
  const requestScope = [
    who,
    operation.lineage.storedAs,
    idempotencyKey,
    isNobody ? [message, calls] : null,
  ];
  const started: Started = {
    type: 'started',
    principal: principal && storedForm(principal),
    attributes,
    conversationId,
    model: request.model,
    system: request.system,
    parent: parent && { workflowRunId: parent.workflowRunId, call: parent.call },
    messageId: chat?.messageId,
    replaces: chat?.replaces,
    typed: chat && chat.text !== message?.text ? chat.text.toWellFormed() : undefined,
    showsData: operation.options.streamToolData,
    message,
    direct: direct?.selection,
    requestDigest,
    argumentsDigest: requestDigest && args && keyring.digest('arguments', argumentsText(args)),
  };
  const journal = journals.create(operation.name, started, {
    requestKey:
      idempotencyKey === undefined
        ? null
        : keyring.digest('request-key', JSON.stringify(requestScope)),
    conversationKey:
      conversationId === undefined ? null : conversationOf(keyring, started, conversationId),
  });
  if (direct)
    journal.append({
      type: 'replied',
      message: withoutOversized(
        { role: 'assistant', text: '', calls: direct.calls },
        settings.bounds,
      ),
    });
  if (parent) {
    const { workflowRunId: parentRunId, call } = parent;
    journal.note({ family: 'run', event: 'nested', parentRunId, call });
    parent.onStart(journal.id);
    parent.onProgress(0, journal.state.sawUntrustedBefore());
  }
  return journal;
}

/** The name that a call to a renamed tool would have had before, so that its retry is still one. */
function storedNameOf(operation: CompiledOperation, called: string): string {
  const tool = toolCalled(operation, called);
  if (!tool || tool.lineage.storedAs === tool.name || tool.lineage.storedAs === called)
    return called;
  return wireName(tool.lineage.storedAs);
}

/** Whether a request with the same idempotency key is a retry of the first, and not another request. */
export function isRetryOf(first: Started, retry: Started): boolean {
  const { argumentsDigest = retry.argumentsDigest } = first;
  return first.requestDigest === retry.requestDigest && argumentsDigest === retry.argumentsDigest;
}
