import {
  HttpException,
  type ArgumentMetadata,
  type CanActivate,
  type ExceptionFilter,
  type NestInterceptor,
  type PipeTransform,
} from '@nestjs/common';
import { catchError } from 'rxjs';
import { ToolResult, type MethodTool, type ToolBinding } from '#core';
import type { ToolCallExecutionContext } from './tool-call-context.js';
import type { DecoratedParameter } from './parameters.js';
import { runFilters, runGuards, runInterceptors, runPipes } from './run-enhancers.js';

/** The enhancers of one call, and the parameters that Nest's decorators fill. */
export interface CallEnhancers {
  readonly guards: CanActivate[];
  readonly inputPipes: PipeTransform[];
  readonly interceptors: NestInterceptor[];
  readonly filters: ExceptionFilter[];
  readonly parameters: { parameter: DecoratedParameter; pipes: PipeTransform[] }[];
}

/** Fits Nest's guards, pipes, interceptors and filters (its "enhancers") to the steps of a call. */
export function enhancedBinding(
  tool: MethodTool,
  instance: object,
  call: ToolCallExecutionContext,
  { guards, inputPipes, interceptors, filters, parameters }: CallEnhancers,
): ToolBinding {
  const binding: ToolBinding = {
    instance,
    async execute(input, context, gate) {
      const args = tool.argumentsFor(input, context);
      try {
        for (const { parameter, pipes } of parameters) {
          const value = await parameter.extract(call);
          args[parameter.index] = await runPipes(pipes, value, parameter.metadata);
        }
      } catch (error) {
        return notStarted(error);
      }
      return gate ? gate.pass(() => tool.call(instance, args)) : tool.call(instance, args);
    },
  };
  if (guards.length > 0) binding.authorize = () => runGuards(guards, call);
  if (inputPipes.length > 0) {
    // The input is already its DTO. Given that class, a ValidationPipe would apply @Transform again.
    const metadata: ArgumentMetadata = { type: 'body', metatype: Object, data: undefined };
    binding.transform = (input) => runPipes(inputPipes, input, metadata);
  }
  if (interceptors.length > 0 || filters.length > 0) {
    binding.around = (input, _context, next) => {
      call.input = input;
      return runInterceptors(interceptors, call, next).pipe(
        catchError((error: unknown) => runFilters(filters, error, call)),
      );
    };
  }
  return binding;
}

/** The method was never called, so a write is known not to have happened. */
function notStarted(cause: unknown): unknown {
  const isStated = cause instanceof HttpException && Math.floor(cause.getStatus() / 100) === 4;
  return ToolResult.PermanentFailure(isStated ? cause.message : 'The tool did not run.', cause);
}
