import { Inject, Injectable, type ScopeOptions } from '@nestjs/common';
import { SCOPE_OPTIONS_METADATA } from '@nestjs/common/constants.js';
import { AiService as markService, INTERCEPTOR, type AiServiceOptions } from '#core';
import { SERVICE_INTERCEPTOR } from './module/tokens.js';

/**
 * Marks an injectable class whose `@Operation` methods are answered by a model. `scope` and
 * `durable` are those of `@Injectable`.
 *
 * @example
 * ```ts
 * @AiService({ system: 'You work at a support desk.' })
 * export class Assistant {
 *   @Operation({ model: 'gpt-5.5', tools: ['refund'] })
 *   help(question: string): Promise<string> {
 *     return ask(question);
 *   }
 * }
 * ```
 */
export function AiService(options: AiServiceOptions & ScopeOptions = {}): ClassDecorator {
  const { scope, durable, ...service } = options;
  return (type) => {
    markService(service)(type);
    // A base class, `@Injectable` or `@Controller` may have given the scope already.
    const given: ScopeOptions | undefined = Reflect.getMetadata(SCOPE_OPTIONS_METADATA, type);
    Injectable({ scope: scope ?? given?.scope, durable: durable ?? given?.durable })(type);
    Inject(SERVICE_INTERCEPTOR)(type.prototype, INTERCEPTOR);
  };
}
