import { inScope, type CallerScope } from '../contracts/scope.js';
import { InvalidRequestException, UsageException } from '../shared/errors/usage-exception.js';
import type { OperationCall } from '../declare/ask.js';
import type { Interceptor } from '../declare/operation-decorators.js';
import { canWrite, type CompiledOperation } from '../declare/operation.js';
import type { OperationStream } from '../declare/stream.js';
import { toUserMessage } from '../declare/user-message.js';
import type { Completed } from '../runner/runner.js';
import { withUnknownOutlook } from '../runner/exceptions.js';
import type { StreamEvents } from '../runner/stream-events.js';
import type { Application } from '../registry/application.js';
import { loggable } from '../shared/logger.js';
import type { Class } from '../shared/types.js';
import {
  captureScope,
  chatOf,
  requireCaller,
  principalOf,
  toAttributes,
  toKey,
  toText,
} from './caller.js';
import { streamRun, summaryOf } from './event-stream.js';
import type { Runtime } from './runtime.js';

const MAX_MODEL_LENGTH = 256;

type Find = (application: Application) => CompiledOperation;

/** Takes what an operation's body asked for, runs the tool loop, and gives the caller the answer. */
export class OperationInterceptor implements Interceptor {
  constructor(private readonly runtime: Runtime) {}

  intercept(service: Class, method: string, request: OperationCall): unknown {
    // A factory can make a service of a class that start-up could not see.
    const find: Find = (application) => application.addService(service).get(method)!;
    return this.call(`${service.name}.${method}`, find, request);
  }

  call(
    name: string,
    find: Find,
    request: OperationCall,
  ): Promise<unknown> | OperationStream<unknown> {
    if (!request.streams) {
      return this.run(find, request, () => captureScope(name, true)).then(({ result }) => result);
    }
    const scope = captureScope(name, true);
    return streamRun(this.runtime.logger, scope, (events, unsubscribed) =>
      this.run(find, request, () => scope, events, unsubscribed),
    );
  }

  private async run(
    find: Find,
    { input, options, streams, args }: OperationCall,
    scopeOf: () => CallerScope,
    events?: StreamEvents,
    unsubscribed?: AbortSignal,
  ): Promise<Completed> {
    const { runtime } = this;
    const scope = scopeOf();
    if (typeof input === 'function' && !streams)
      throw new UsageException('Only ask.stream() takes a function.');
    const parent = scope.tool?.running ? scope.tool.parent?.() : undefined;
    const principal = parent ? parent.principal : await principalOf(scope);
    const content =
      typeof input === 'function' ? await inScope(scope, input as () => unknown) : input;

    let running = runtime.track(
      [options.signal, scope.signal?.(), parent?.signal(), unsubscribed],
      async (services, stop) => {
        const { maxInputBytes } = services.settings.bounds;
        const model = toText(options.model, 'model', MAX_MODEL_LENGTH);
        const request = {
          operation: services.registry.withModel(find(await runtime.application()), model),
          model,
          system: toText(options.system, 'system', maxInputBytes),
          parent,
          principal,
          attributes: toAttributes(options.attributes ?? parent?.attributes),
          idempotencyKey: toKey(options.idempotencyKey, 'idempotencyKey'),
          args,
          chat: streams ? chatOf(scope)?.request : undefined,
          conversationId: toKey(options.conversationId, 'conversationId'),
          message: toUserMessage(content, options.attachments, maxInputBytes),
        };
        requireCaller(services, request);
        if (request.chat && request.chat.conversationId !== request.conversationId) {
          throw new UsageException(
            "A chat's method must pass its message on: ask.stream(message.text, message).",
          );
        }
        await services.renames.admit(request.operation);
        if (streams && request.idempotencyKey === undefined && scope.isReconnect?.())
          refuseReplay(request.operation);
        return services.runner.start(request, { stop, events });
      },
      parent !== undefined,
    );
    if (options.idempotencyKey != null) running = running.catch(withUnknownOutlook);
    return options.onFinish
      ? running.then((completed) => this.report(completed, options))
      : running;
  }

  private async report(
    completed: Completed,
    options: OperationCall['options'],
  ): Promise<Completed> {
    try {
      await options.onFinish?.(summaryOf(completed));
    } catch (error) {
      // The run has completed, and its caller must not be led to send it again.
      this.runtime.logger.error(`onFinish of run ${completed.state.id} threw ${loggable(error)}.`);
    }
    return completed;
  }
}

/** A browser opens a finished stream again, which would make its writes again. */
function refuseReplay(operation: CompiledOperation): void {
  if (!canWrite(operation)) return;
  const message = `A client reconnected to ${operation.name}, which can write. Pass an idempotencyKey, so that it rejoins its run.`;
  throw new InvalidRequestException('idempotencyKey', message);
}
