import type { ContextType, ExecutionContext, Type } from '@nestjs/common';
import type { Attributes, Principal } from '#core';

/** What `REQUEST`, guards and parameter decorators get for a tool call. None of it is the model's. */
export interface ToolRequest {
  readonly user: Principal | undefined;
  readonly attributes: Attributes;
}

/** The `ExecutionContext` of a tool call. Its `getType()` is `'toolgate'`. */
export interface ToolCallContext extends ExecutionContext {
  getToolName(): string;
  /** The model's input: validated and, after the guards, piped. It is not trusted. */
  getInput<T = unknown>(): T;
}

/** Tells a tool call from a request, in an enhancer that serves both. */
export function isToolCall(context: { getType(): string }): context is ToolCallContext {
  return context.getType() === 'toolgate';
}

/** A tool's method, as enhancers see it. */
export interface ToolTarget {
  readonly name: string;
  readonly type: Type;
  readonly handler: Function;
}

/**
 * The `ExecutionContext` that guards, interceptors and filters get for a tool call. Its only
 * argument is the trusted request, so code that reads a request can never get the model's input.
 */
export class ToolCallExecutionContext implements ToolCallContext {
  constructor(
    private readonly target: ToolTarget,
    private readonly request: ToolRequest,
    public input: unknown,
  ) {}

  getType<T extends string = ContextType>(): T {
    return 'toolgate' as T;
  }

  getToolName(): string {
    return this.target.name;
  }

  getInput<T>(): T {
    return this.input as T;
  }

  getClass<T>(): Type<T> {
    return this.target.type;
  }

  getHandler(): Function {
    return this.target.handler;
  }

  getArgs<T extends unknown[]>(): T {
    return [this.request] as T;
  }

  getArgByIndex<T>(index: number): T {
    return this.getArgs()[index] as T;
  }

  switchToHttp() {
    return {
      getRequest: this.argument(0),
      getResponse: this.argument(1),
      getNext: this.argument(2),
    };
  }

  switchToRpc() {
    return { getData: this.argument(0), getContext: this.argument(1) };
  }

  switchToWs() {
    return {
      getClient: this.argument(0),
      getData: this.argument(1),
      getPattern: () => this.target.name,
    };
  }

  private argument(index: number) {
    return <T>() => this.getArgByIndex<T>(index);
  }
}
