import type { InputType } from '../schema/schema.js';
import { markedMethods, markMethod } from '../shared/metadata.js';
import type { Class } from '../shared/types.js';
import type { ToolSecurityMetadata } from '../contracts/tool-security.js';
import type { ToolOptions } from './tool-options.js';

/** The options of `@AiTool`. With no `permission`, the tool has no security metadata. */
export interface AiToolOptions<Input = never>
  extends ToolOptions<Input>, Partial<ToolSecurityMetadata> {
  /** The default is the method's name. */
  readonly name?: string;
  /** The default is the class of the method's input parameter. */
  readonly inputType?: InputType;
}

/** The options of `@FunctionCall`. */
export interface FunctionCallOptions<Input = never> extends AiToolOptions<Input> {
  readonly name: string;
}

const TOOLS = Symbol.for('toolgate.tools');

/**
 * Makes a provider's method a tool. The method takes one input DTO (or none) and, optionally, the
 * `ToolExecutionContext`. It may return a value, a promise, an Observable, a generator or a `ToolResult`.
 */
export function AiTool<Input = never>(options: AiToolOptions<Input>): MethodDecorator {
  return (prototype, method) => {
    const isStatic = typeof prototype === 'function';
    markMethod(TOOLS, isStatic ? prototype.prototype : prototype, method, options);
  };
}

/**
 * Makes a class with an `execute(request, context)` method a tool. TypeScript records no types for
 * an undecorated method, so give `inputType` or put `@FunctionRequest()` on the request parameter.
 */
export function FunctionCall<Input = never>(
  options: FunctionCallOptions<Input>,
): (type: Class<{ execute(...args: never[]): unknown }>) => void {
  return (type) => markMethod(TOOLS, type.prototype, 'execute', options);
}

export function toolMethodsOf(type: Class): Map<string, AiToolOptions<unknown>> {
  return markedMethods(TOOLS, type);
}
