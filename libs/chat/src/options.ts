import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import type { Observable } from 'rxjs';
import {
  ConfigurationException,
  optionCheck,
  type ConfigurationProblem,
  type MaybePromise,
  type OperationEvent,
} from '#core';
import type { ChatMessage } from './chat-message.js';

/** A method that takes a chat's message, and streams the run that answers it. */
export type ChatMethod = (
  message: ChatMessage,
) => MaybePromise<Observable<OperationEvent<unknown>>>;

/** The options of `ToolgateChatModule.forRoot`. */
export interface ToolgateChatOptions<Service = object> {
  /** The class that has `method`. One of `imports`, or a global module, must export it. */
  readonly service: Type<Service>;
  /** It takes a `ChatMessage`, and gives what `ask.stream(message.text, message)` does. */
  readonly method: {
    [Name in keyof Service & string]: Service[Name] extends ChatMethod ? Name : never;
  }[keyof Service & string];
  /** The application's own authentication. They run before `principal` is asked who this is. */
  readonly guards: readonly (Type<CanActivate> | CanActivate)[];
  /** The modules that export the service, and what the guards inject. */
  readonly imports?: ModuleMetadata['imports'];
  /** Where the routes are, after any global prefix: `api/chat`, which is where `useChat` looks. */
  readonly path?: string;
  /** Other origins whose pages may call the routes, such as `https://shop.example.com`. */
  readonly trustedOrigins?: readonly string[];
  /** The most that a client may post, which is its whole history with any files: 4 MiB. */
  readonly maxBodyBytes?: number;
}

type Given = Omit<ToolgateChatOptions, 'method'> & { readonly method: string };

const unknownIn = optionCheck<Given>({
  service: true,
  method: true,
  guards: true,
  imports: true,
  path: true,
  trustedOrigins: true,
  maxBodyBytes: true,
});

/** Nest would pass over a class that is no guard, and leave the routes open. */
const isGuard = (guard: Given['guards'][number] | undefined) =>
  typeof (typeof guard === 'function' ? guard.prototype : guard)?.canActivate === 'function';

/** The options, checked and with their defaults. */
export class ChatSettings {
  readonly path: string;
  readonly method: string;
  readonly trustedOrigins: readonly string[];
  readonly maxBodyBytes: number;

  constructor(options: Given) {
    const { service, method, guards, path = 'api/chat', trustedOrigins = [] } = options;
    this.path = path.replaceAll(/^\/|\/$/g, '');
    this.method = method;
    this.trustedOrigins = trustedOrigins;
    this.maxBodyBytes = options.maxBodyBytes ?? 4 * 1024 * 1024;

    const where = 'ToolgateChatModule';
    const problems: ConfigurationProblem[] = unknownIn(options).map((each) => ({ where, ...each }));
    const demand = (holds: boolean, option: string, problem: string, remedy: string) =>
      holds || problems.push({ where: `${where}'s ${option}`, problem, remedy });
    demand(
      typeof service?.prototype?.[method] === 'function',
      'service and method',
      'They must name a class and one of its methods.',
      "Write them as service: Assistant, method: 'reply'.",
    );
    demand(
      Array.isArray(guards) && guards.length > 0 && guards.every(isGuard),
      'guards',
      'The chat needs at least one guard, and each must have a canActivate method.',
      'Pass the guard that signs your users in, even if it is global: guards: [AuthGuard].',
    );
    demand(
      /^[\w.~-]+(\/[\w.~-]+)*$/.test(this.path),
      'path',
      'It must be a plain path, without parameters.',
      "Use one such as 'api/chat'.",
    );
    demand(
      Array.isArray(trustedOrigins) &&
        trustedOrigins.every((origin) => URL.canParse(origin) && new URL(origin).origin === origin),
      'trustedOrigins',
      'It must list origins, without a path or a trailing slash.',
      "Write it as ['https://shop.example.com'].",
    );
    demand(
      Number.isSafeInteger(this.maxBodyBytes) && this.maxBodyBytes > 0,
      'maxBodyBytes',
      'It must be a whole number above zero.',
      'Give it in bytes, such as 4 * 1024 * 1024.',
    );
    if (problems.length > 0) throw new ConfigurationException(problems);
  }
}
