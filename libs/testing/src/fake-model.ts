import { once } from 'node:events';
import {
  NO_USAGE,
  ProviderException,
  type MaybePromise,
  type ModelProvider,
  type ModelReply,
  type ModelRequest,
  type ModelToolResult,
  type ProviderFailure,
  type ProviderFailureDetails,
  type StopReason,
  type TokenUsage,
} from '#core';

/** A call in a script. A string `input` is sent as it is, so it can be broken JSON. */
export interface FakeCall {
  readonly name: string;
  readonly input?: unknown;
  readonly id?: string;
}

/** A reply in a script. */
export interface FakeReply {
  /** A list is streamed piece by piece. */
  readonly text?: string | readonly string[];
  readonly calls?: readonly FakeCall[];
  readonly stop?: StopReason;
  readonly usage?: Partial<TokenUsage>;
  /** Fails the request once `text` has been streamed, as a connection that breaks does. */
  readonly failure?: ProviderFailure;
}

/** Works out a reply from the request. It may throw, or wait. */
export type FakeResponder = (request: ModelRequest) => MaybePromise<FakeReply | string>;

/** A scripted model for tests and demos. It plays its steps in order, and fails when it has none left. */
export class FakeModel implements ModelProvider {
  readonly residency = { local: true };
  /** Every request so far. */
  readonly requests: ModelRequest[] = [];

  private readonly script: FakeResponder[] = [];
  private fallback?: FakeResponder;
  /** What went wrong with the script. A fallback model or an HTTP filter could hide it. */
  private readonly faults: Error[] = [];
  private callCount = 0;

  /** Answers with text, or with an object as JSON. */
  says(answer: string | object): this {
    return this.replies({ text: typeof answer === 'string' ? answer : JSON.stringify(answer) });
  }

  /** Answers with text that streams in these pieces. */
  streams(...pieces: string[]): this {
    return this.replies({ text: pieces });
  }

  /** Calls one tool, or several in one batch. */
  calls(name: string, input?: unknown): this;
  calls(batch: readonly FakeCall[]): this;
  calls(called: string | readonly FakeCall[], input?: unknown): this {
    return this.replies({ calls: typeof called === 'string' ? [{ name: called, input }] : called });
  }

  /**
   * Obeys planted text: finds `pattern` in the messages and results that the model was sent, latest
   * first, and makes the call that `toCall` makes of its groups. With no match, the script fails.
   *
   * @example
   * model.obeys(/credit (\S+)/, (accountId) => ({ name: 'credit', input: { accountId } }));
   */
  obeys(pattern: RegExp, toCall: (...groups: string[]) => FakeCall | readonly FakeCall[]): this {
    return this.replies(({ messages }) => {
      for (const text of messages.flatMap(textsIn).reverse()) {
        const match = new RegExp(pattern).exec(text);
        if (match) return { calls: [toCall(...match.slice(1))].flat() };
      }
      throw new Error(`Nothing that the model was sent matches ${String(pattern)}.`);
    });
  }

  /** Fails one request. A retryable failure uses up one step per attempt. */
  fails(failure: ProviderFailure = 'unavailable', details?: ProviderFailureDetails): this {
    return this.replies(() => {
      throw new ProviderException(failure, details);
    });
  }

  /** Leaves one request unanswered until it times out or the run is stopped. */
  hangs(): this {
    return this.replies(async ({ signal }) => {
      if (!signal.aborted) await once(signal, 'abort');
      throw signal.reason;
    });
  }

  /** Adds any reply as the next step. */
  replies(reply: FakeReply | FakeResponder): this {
    this.script.push(typeof reply === 'function' ? reply : () => reply);
    return this;
  }

  /** Answers every request that the script has no step for. */
  otherwise(responder: FakeResponder): this {
    this.fallback = responder;
    return this;
  }

  /** The tool results that the latest request ended with. */
  get lastResults(): readonly ModelToolResult[] {
    const last = this.requests.at(-1)?.messages.at(-1);
    return last?.role === 'tool' ? last.results : [];
  }

  /** Throws if a request came that had no step, a responder threw, or a step was not played. */
  assertDone(): void {
    if (this.faults[0]) throw this.faults[0];
    if (this.script.length > 0) {
      throw new Error(
        `FakeModel has ${this.script.length} step(s) left after ${this.requests.length} request(s).`,
      );
    }
  }

  /** Forgets the script, the `otherwise` responder and the requests so far. */
  reset(): void {
    this.requests.length = this.script.length = this.faults.length = this.callCount = 0;
    this.fallback = undefined;
  }

  async generate(request: ModelRequest): Promise<ModelReply> {
    const scripted = await this.respond(request);
    const reply: FakeReply = typeof scripted === 'string' ? { text: scripted } : scripted;
    const pieces = [reply.text ?? []].flat();
    for (const piece of pieces) request.onText?.(piece);
    if (reply.failure) throw new ProviderException(reply.failure);
    const calls = (reply.calls ?? []).map(({ name, input = {}, id }) => ({
      id: id ?? `call_${++this.callCount}`,
      name,
      arguments: typeof input === 'string' ? input : JSON.stringify(input),
    }));
    return {
      text: pieces.join(''),
      calls,
      stop: reply.stop ?? (calls.length > 0 ? 'calls' : 'end'),
      usage: { ...NO_USAGE, ...reply.usage },
    };
  }

  private async respond(request: ModelRequest): Promise<FakeReply | string> {
    const number = this.requests.push(request);
    const responder = this.script.shift() ?? this.fallback;
    if (!responder) {
      const hint = `FakeModel got request ${number}, and its script has no step for it.`;
      this.faults.push(new Error(`${hint} It follows ${describeEnding(request)}.`));
      throw new ProviderException('bad-request', { hint });
    }
    try {
      return await responder(request);
    } catch (cause) {
      if (!(cause instanceof ProviderException) && !request.signal.aborted) {
        const message = `FakeModel's responder threw at request ${number}: ${String(cause)}`;
        this.faults.push(new Error(message, { cause }));
      }
      throw cause;
    }
  }
}

/** What a model reads in a message from someone else. Text inside JSON comes without its escapes. */
function textsIn(message: ModelRequest['messages'][number]): string[] {
  if (message.role === 'assistant') return [];
  const texts = message.role === 'user' ? [message.text] : message.results.map((r) => r.content);
  return texts.flatMap((text) => {
    const found = [text];
    try {
      JSON.parse(text, (_, value: unknown) => typeof value === 'string' && found.push(value));
    } catch {
      // It is plain text.
    }
    return found;
  });
}

function describeEnding({ messages }: ModelRequest): string {
  const [before, last] = [messages.at(-2), messages.at(-1)];
  if (last?.role !== 'tool' || before?.role !== 'assistant') return `a ${last?.role} message`;
  const results = before.calls.map(
    ({ name }, index) => `${last.results[index]?.isError ? 'an error' : 'a result'} from ${name}`,
  );
  return results.join(' and ');
}
