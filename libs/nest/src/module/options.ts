import type { ExecutionContext, FactoryProvider, ModuleMetadata } from '@nestjs/common';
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
   * Says who is calling. It is called when an operation starts, so after the route's guards. Once
   * it is set, a run without a principal gets no tool that needs a permission.
   */
  principal?(context: ExecutionContext): MaybePromise<PrincipalLike | null | undefined>;
  /** `defineTool` objects. `@AiTool` methods and `@FunctionCall` classes are found by themselves. */
  readonly tools?: readonly ToolDefinition[];
}

/** Makes the module's options, for `useClass` and `useExisting`. */
export interface ToolgateOptionsFactory {
  createToolgateOptions(): MaybePromise<ToolgateModuleOptions>;
}

/** The options of `ToolgateModule.forRootAsync`. */
export type ToolgateModuleAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  (
    | Pick<FactoryProvider<ToolgateModuleOptions>, 'useFactory' | 'inject'>
    | { readonly useClass: Class<ToolgateOptionsFactory> }
    | { readonly useExisting: Class<ToolgateOptionsFactory> }
  );
