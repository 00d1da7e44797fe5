import { Inject, Injectable, type ScopeOptions } from '@nestjs/common';
import { SCOPE_OPTIONS_METADATA } from '@nestjs/common/constants.js';
import { AiService as markService, INTERCEPTOR, type AiServiceOptions } from '#core';
import { SERVICE_INTERCEPTOR } from './module/tokens.js';

/**
 * Marks an injectable class whose `@Operation` methods are answered by a model. `scope` and
 * `durable` are those of `@Injectable`.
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
