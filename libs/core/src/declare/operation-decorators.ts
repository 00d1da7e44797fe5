import type { Observable } from 'rxjs';
import { UsageException } from '../shared/errors/usage-exception.js';
import type { AnswerOf, AnswerType } from '../schema/schema.js';
import { markedMethods, markMethod } from '../shared/metadata.js';
import { isThenable } from '../shared/time.js';
import type { Class } from '../shared/types.js';
import { askedIn, type OperationCall } from './ask.js';
import type { AiServiceOptions, OperationOptions, ProposedCalls } from './operation-options.js';
import type { OperationEvent } from './stream.js';

const SERVICE = Symbol.for('toolgate.service');
const OPERATIONS = Symbol.for('toolgate.operations');

/** The property through which an AI service reaches its interceptor. The host sets it. */
export const INTERCEPTOR = Symbol.for('toolgate.interceptor');

/** What a host puts under `INTERCEPTOR`. */
export interface Interceptor {
  intercept(service: Class, method: string, call: OperationCall): unknown;
}

/** Marks a class whose `@Operation` methods are answered by a model. */
export function AiService(options: AiServiceOptions = {}): ClassDecorator {
  return (type) => Reflect.defineMetadata(SERVICE, options, type);
}

type Streamed<T> = Observable<OperationEvent<T>>;

/** Accepts only a method that gives `T`, as a promise or as a stream. */
export type OperationDecorator<T> = <
  Method extends (...args: never[]) => Promise<unknown> | Observable<unknown>,
>(
  prototype: object,
  method: string | symbol,
  descriptor: TypedPropertyDescriptor<Method> &
    ([T] extends [AnswerIn<ReturnType<Method>>]
      ? unknown
      : { error: '`returns` is missing, or does not match the return type of the method' }),
) => void;

type AnswerIn<Returned> = Awaited<Returned> extends Streamed<infer T> ? T : Awaited<Returned>;

/**
 * Makes a method an operation. Its body prepares the request and ends in `return ask(…)`; its
 * caller gets the model's answer.
 */
export function Operation(
  options: OperationOptions & { toolExecution: 'pass-through'; returns?: undefined },
): OperationDecorator<ProposedCalls>;
export function Operation<const Type extends AnswerType>(
  options: OperationOptions & { returns: Type },
): OperationDecorator<AnswerOf<Type>>;
export function Operation(
  options?: OperationOptions & { returns?: undefined },
): OperationDecorator<string>;
export function Operation(options: OperationOptions = {}) {
  return (prototype: object, key: string | symbol, descriptor: PropertyDescriptor): void => {
    markMethod(OPERATIONS, prototype, key, options);
    const body = descriptor.value as (...args: unknown[]) => unknown;
    const returnType: unknown = Reflect.getMetadata('design:returntype', prototype, key);
    const promised = returnType === Promise;

    function operation(this: object, ...args: unknown[]): unknown {
      try {
        const returned = body.apply(this, args);
        return isThenable(returned)
          ? returned.then((value) => dispatch(this, String(key), value, args))
          : dispatch(this, String(key), returned, args);
      } catch (error) {
        if (promised) return Promise.reject(error);
        throw error;
      }
    }

    // Decorators applied before this one, such as a route's, left their metadata on the body.
    for (const metadataKey of Reflect.getOwnMetadataKeys(body)) {
      Reflect.defineMetadata(metadataKey, Reflect.getOwnMetadata(metadataKey, body), operation);
    }
    descriptor.value = Object.defineProperty(operation, 'name', { value: body.name });
  };
}

function dispatch(
  service: object | undefined,
  method: string,
  returned: unknown,
  args: unknown[],
): unknown {
  const interceptor = (service as { [INTERCEPTOR]?: Interceptor } | undefined)?.[INTERCEPTOR];
  const where = `${service?.constructor.name ?? 'An AI service'}.${method}`;
  if (!service || !interceptor) {
    throw new UsageException(
      `${where} was called on an instance that is not bound to Toolgate. Put @AiService() on the ` +
        'class, then inject it (with ToolgateModule imported) or get it from toolgate.create().',
    );
  }
  const request = askedIn(returned);
  if (!request) {
    throw new UsageException(`${where} must end in \`return ask(…)\` or \`return ask.stream(…)\`.`);
  }
  return interceptor.intercept(service.constructor as Class, method, { ...request, args });
}

export function serviceOptionsOf(type: Class): AiServiceOptions | undefined {
  return Reflect.getMetadata(SERVICE, type);
}

export function operationMethodsOf(type: Class): Map<string, OperationOptions> {
  return markedMethods(OPERATIONS, type);
}
