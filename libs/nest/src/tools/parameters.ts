import type { ArgumentMetadata, ExecutionContext } from '@nestjs/common';
import { CUSTOM_ROUTE_ARGS_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { Class } from '#core';
import type { EnhancerSource } from './enhancer-metadata.js';

/** What Nest records for a decorated parameter. */
interface Recorded {
  readonly index: number;
  readonly data?: string;
  readonly pipes?: EnhancerSource[];
  readonly factory?: (data: unknown, context: ExecutionContext) => unknown;
}

/** A parameter of a tool that has one of Nest's decorators. */
export interface DecoratedParameter {
  readonly index: number;
  /** `input` is a plain `@Body()`. `unavailable` is any other part of an HTTP request. */
  readonly role: 'input' | 'caller' | 'unavailable';
  readonly pipes: EnhancerSource[];
  readonly metadata: ArgumentMetadata;
  /** False for `@Req()`, which Nest does not pipe either. */
  readonly piped: boolean;
  extract(context: ExecutionContext): unknown;
}

/** Reads the parameters of a method that have `@Body()`, `@Req()`, a custom decorator or the like. */
export function decoratedParameters(type: Class, method: string): DecoratedParameter[] {
  const recorded: Record<string, Recorded> =
    Reflect.getMetadata(ROUTE_ARGS_METADATA, type, method) ?? {};
  const types = Reflect.getMetadata('design:paramtypes', type.prototype, method) ?? [];
  return Object.entries(recorded).map(([key, { index, data, pipes = [], factory }]) => {
    const isCustom = key.includes(CUSTOM_ROUTE_ARGS_METADATA);
    const isRequest = key === `${RouteParamtypes.REQUEST}:${index}`;
    const isInput = key === `${RouteParamtypes.BODY}:${index}` && data === undefined;
    return {
      index,
      role: isCustom || isRequest ? 'caller' : isInput ? 'input' : 'unavailable',
      pipes,
      metadata: { type: 'custom', metatype: types[index], data },
      piped: isCustom,
      extract: (context) =>
        isCustom ? factory!(data, context) : context.switchToHttp().getRequest(),
    };
  });
}
