import type { ToolDefinition } from '#core';

/** A call whose arguments fit its function's schema. */
export interface BridgeCall<Name extends string = string, Input = unknown> {
  readonly id: string;
  /** The function's own name, whatever it was called on the wire. */
  readonly name: Name;
  /** With defaults and transforms applied. A DTO is an instance of its class. */
  readonly input: Input;
}

/** A call to a function that was not offered, or with arguments that do not fit. */
export interface InvalidCall {
  readonly id: string;
  /** As the model wrote it. */
  readonly name: string;
  /** Text for the model that says what to correct. */
  readonly problem: string;
}

/** A function's name, or its `defineTool` object, which also types its calls. */
export type FunctionRef = string | Pick<ToolDefinition, 'name' | 'description' | 'inputType'>;

/** The calls that a selection can give, as a union that narrows by `name`. */
export type CallOf<Ref extends FunctionRef, Service extends string = never> =
  | (Ref extends string
      ? BridgeCall<Ref>
      : Ref extends ToolDefinition<infer Input, infer Name>
        ? BridgeCall<Name, Input>
        : never)
  | (Service extends string ? BridgeCall<`${Service}_${string}`> : never);
