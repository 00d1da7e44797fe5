import { isObservable, lastValueFrom } from 'rxjs';
import type { LifecycleEvent, LifecycleEventType } from '../contracts/lifecycle-event.js';
import { markedMethods, markMethod } from '../shared/metadata.js';
import { isThenable } from '../shared/time.js';
import type { Class, MaybePromise } from '../shared/types.js';

/** The options of `@AiListener`. */
export interface ListenerOptions<Type extends LifecycleEventType = LifecycleEventType> {
  /** Identifies the listener in the store, where its events wait. Keep it when the code is renamed. */
  readonly name: string;
  /** The types that it hears. The default is all of them. */
  readonly events?: readonly Type[];
}

/** What a listener gets beside the event. */
export interface ListenerContext {
  /** Aborts when the attempt's time is up, and when a shutdown hands the event over. */
  readonly signal: AbortSignal;
  /** Counts from 1. */
  readonly attempt: number;
}

/** A listener without a class. */
export interface ListenerDefinition<
  Type extends LifecycleEventType = LifecycleEventType,
> extends ListenerOptions<Type> {
  /** Throw or reject to have the event again later. */
  handle(event: LifecycleEvent<Type>, context: ListenerContext): unknown;
}

/** A listener as a host hands it to the registry, however it was declared. */
export interface ListenerDeclaration {
  /** Where it was declared, for start-up errors: `Slack.post`. */
  readonly where: string;
  readonly options: ListenerOptions;
  readonly handle: ListenerDefinition['handle'];
}

/** A checked listener. */
export interface Listener {
  readonly name: string;
  readonly types: readonly LifecycleEventType[];
  readonly handle: ListenerDefinition['handle'];
}

const LISTENERS = Symbol.for('toolgate.listeners');

/**
 * Makes a provider's method a listener. It takes the event and, optionally, a `ListenerContext`.
 *
 * @example
 * ```ts
 * @AiListener({ name: 'slack', events: ['approval.requested'] })
 * post({ approval }: LifecycleEvent<'approval.requested'>) {
 *   return this.slack.tellApprovers(approval);
 * }
 * ```
 */
export function AiListener(options: ListenerOptions): MethodDecorator {
  return (prototype, method) => {
    const isStatic = typeof prototype === 'function';
    markMethod(LISTENERS, isStatic ? prototype.prototype : prototype, method, options);
  };
}

/** Declares a listener for the `listeners` option. Its event is typed by its `events`. */
export function defineListener<Type extends LifecycleEventType = LifecycleEventType>(
  definition: ListenerDefinition<Type>,
): ListenerDefinition<Type> {
  return definition;
}

export function listenerMethodsOf(type: Class): Map<string, ListenerOptions> {
  return markedMethods(LISTENERS, type);
}

/** The `@AiListener` methods of a class. `instanceFor` gives the instance that hears one event. */
export function methodListeners(
  type: Class,
  instanceFor: (event: LifecycleEvent) => MaybePromise<object>,
): ListenerDeclaration[] {
  return [...listenerMethodsOf(type)].map(([method, options]) => ({
    where: `${type.name}.${method}`,
    options,
    handle:
      type.prototype[method] &&
      ((event, context) => {
        const call = (instance: object) =>
          subscribed(Reflect.get(instance, method).call(instance, event, context));
        const instance = instanceFor(event);
        return isThenable(instance) ? instance.then(call) : call(instance);
      }),
  }));
}

/** An Observable, such as that of Nest's `HttpService`, does nothing until it is subscribed to. */
export function subscribed(result: unknown): unknown {
  return isObservable(result) ? lastValueFrom(result, { defaultValue: undefined }) : result;
}
