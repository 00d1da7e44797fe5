import type { CallToolResult, Tool } from '@modelcontextprotocol/client';
import {
  markAsReceived,
  MAX_TIMER_MS,
  PolicyDecision,
  ToolResult,
  type DenyDecision,
  type ToolBinding,
  type ToolExecutionContext,
} from '#core';
import { IDEMPOTENCY_KEY } from '../protocol.js';
import { errorMessageOf, messageOf, textOf, valueOf } from './content.js';
import { codeOf, isErrorAnswer, needsNewConnection, neverRan } from './failures.js';
import type { RemoteToolOptions } from './options.js';
import type { Listing, RemoteServer } from './remote-server.js';

/** How long past its timeout a write's answer is still awaited, since it settles the outcome. */
const LATE_ANSWER_MS = 30_000;

const CHANGED = PolicyDecision.Deny(
  "The tool's definition on its server has changed since start-up.",
  'tool-definition-changed',
);

/** One tool of a server, pinned to the definition that it had at start-up. */
export class RemoteTool implements ToolBinding {
  private readonly pinned: string | undefined;
  private readonly definition: Tool;
  private readonly writes: boolean;

  constructor(
    private readonly server: RemoteServer,
    private readonly name: string,
    atStartUp: Listing,
    private readonly options: RemoteToolOptions,
  ) {
    this.pinned = atStartUp.fingerprintOf(name);
    // With the output schema, the SDK would turn a write that succeeded into an error.
    this.definition = { name, inputSchema: atStartUp.tools.get(name)!.inputSchema };
    this.writes = options.sideEffectLevel !== 'NONE' && options.sideEffectLevel !== 'READ_ONLY';
  }

  async verify(): Promise<DenyDecision | undefined> {
    return this.isUnchanged(await this.server.listing()) ? undefined : CHANGED;
  }

  execute(input: unknown, context: ToolExecutionContext): Promise<ToolResult> {
    return this.send(input as Record<string, unknown>, context, true);
  }

  private isUnchanged(listing: Listing): boolean {
    return listing.fingerprintOf(this.name) === this.pinned;
  }

  private async send(
    input: Record<string, unknown>,
    context: ToolExecutionContext,
    mayReconnect: boolean,
  ): Promise<ToolResult> {
    let listing: Listing;
    try {
      listing = await this.server.listing();
      context.signal.throwIfAborted();
    } catch (cause) {
      return this.notRun(cause);
    }
    if (!this.isUnchanged(listing)) {
      return ToolResult.PermanentFailure(`${CHANGED.reason} The call did not run.`);
    }

    let result: CallToolResult;
    try {
      result = await this.call(listing, input, context);
    } catch (cause) {
      const failure = this.server.failure(`failed a call (${codeOf(cause)}).`, cause);
      this.server.distrust();
      if (isErrorAnswer(cause)) return this.failed(cause.message, errorMessageOf(cause), failure);
      if (!neverRan(cause)) {
        return ToolResult.TransientFailure("The tool's server gave no usable answer.", failure);
      }
      if (!mayReconnect || !needsNewConnection(cause)) return this.notRun(failure);
      listing.connection.retire();
      return this.send(input, context, false);
    }
    if (!result.isError) return ToolResult.Success(markAsReceived(valueOf(result)));
    const message = messageOf(result);
    return this.failed(textOf(result) || message, message);
  }

  private call(
    { connection }: Listing,
    input: Record<string, unknown>,
    context: ToolExecutionContext,
  ): Promise<CallToolResult> {
    const { name, writes, definition } = this;
    const _meta = writes ? { [IDEMPOTENCY_KEY]: context.idempotencyKey } : undefined;
    return connection.call(
      { name, arguments: input, _meta },
      {
        toolDefinition: definition,
        timeout: Math.min(context.timeout + LATE_ANSWER_MS, MAX_TIMER_MS),
        signal: writes ? undefined : context.signal,
      },
    );
  }

  /** For a write, "transient" would mean that it may have happened. */
  private notRun(cause: unknown): ToolResult {
    const fail = this.writes ? ToolResult.PermanentFailure : ToolResult.TransientFailure;
    return fail("The tool's server did not take the call, so it did not run.", cause);
  }

  /** The server reported an error, which says nothing of what its handler had done by then. */
  private failed(text: string, forModel: string, cause?: unknown): ToolResult {
    if (!this.writes || this.options.isRefusal?.(text) === true) {
      return ToolResult.PermanentFailure(forModel, cause);
    }
    const why = cause ?? this.server.failure('reported an error.', new Error(forModel));
    return ToolResult.TransientFailure(forModel, why);
  }
}
