import type { CanActivate, ConfigurableModuleAsyncOptions, ExecutionContext } from '@nestjs/common';
import type {
  Class,
  MaybePromise,
  PolicyEngine,
  PrincipalLike,
  SharedOptions,
  ToolDefinition,
} from '#core';

/** The options of `ToolgateModule.forRoot`. */
export interface ToolgateModuleOptions extends Omit<SharedOptions, 'policy'> {
  /** Required: nothing runs unless it is allowed. A class is resolved through injection. */
  readonly policy: SharedOptions['policy'] | Class<PolicyEngine>;
  /**
   * Says who is calling. It is called when an operation starts, so after the route's guards. Give
   * nothing for an anonymous caller, who gets no tool that needs a permission.
   */
  principal?(context: ExecutionContext): MaybePromise<PrincipalLike | null | undefined>;
  /** `defineTool` objects. `@AiTool` methods and `@FunctionCall` classes are found by themselves. */
  readonly tools?: readonly ToolDefinition[];
  /**
   * Global guards that read none of the metadata on tools, such as one that checks a token. Global
   * guards do not run on tool calls, so start-up asks about each one if a tool has metadata.
   */
  readonly requestOnlyGuards?: readonly (Class<CanActivate> | CanActivate)[];
}

/** Makes the module's options, for `useClass` and `useExisting`. */
export interface ToolgateOptionsFactory {
  createToolgateOptions(): MaybePromise<ToolgateModuleOptions>;
}

/** The options of `ToolgateModule.forRootAsync`. */
export type ToolgateModuleAsyncOptions = ConfigurableModuleAsyncOptions<
  ToolgateModuleOptions,
  keyof ToolgateOptionsFactory
>;
