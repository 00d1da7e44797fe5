import type { InputOf, InputType } from '../schema/schema.js';
import type { ToolSecurityMetadata } from '../contracts/tool-security.js';
import type { ToolExecutionContext } from './tool-execution-context.js';
import type { ToolOptions } from './tool-options.js';

/** A tool declared as an object. */
export interface ToolDefinition<
  Input = unknown,
  Name extends string = string,
> extends ToolOptions<Input> {
  readonly name: Name;
  /** A DTO class, a Standard Schema or a JSON Schema. Leave it out for a tool with no input. */
  readonly inputType?: InputType;
  readonly security?: ToolSecurityMetadata;
  /** Returns a value, a promise, an Observable (its last value counts) or a `ToolResult`. */
  execute(input: Input, context: ToolExecutionContext): unknown;
}

/**
 * Declares a tool without a class, for the `tools` option. `execute` is typed by `inputType`.
 *
 * @example
 * ```ts
 * const add = defineTool({
 *   name: 'add',
 *   description: 'Add two numbers',
 *   inputType: z.object({ a: z.number(), b: z.number() }),
 *   sideEffectLevel: 'NONE',
 *   security: { permission: 'math', risk: 'LOW', approval: 'AUTO' },
 *   execute: ({ a, b }) => a + b,
 * });
 * ```
 */
export function defineTool<
  const Name extends string,
  Type extends InputType = Record<string, never>,
>(
  definition: ToolDefinition<InputOf<Type>, Name> & { readonly inputType?: Type },
): ToolDefinition<InputOf<Type>, Name> {
  return definition;
}
