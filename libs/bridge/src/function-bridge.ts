import {
  exposeTools,
  Runs,
  UsageException,
  type Attributes,
  type CallResult,
  type Runtime,
} from '#core';
import { dialectOf } from '#wire';
import type { CallOf, FunctionRef } from './calls.js';
import { CODECS } from './codecs.js';
import { selectionOf, type FunctionSelection } from './selection.js';
import type { BridgeApi, BridgeApis } from './wire-types.js';

const OPERATION = 'toolgate:functions';

/** Which functions one request may see. With neither list, it sees none. */
export interface SelectOptions<
  Ref extends FunctionRef = FunctionRef,
  Service extends string = string,
> {
  /** Registered tools, by name or by their `defineTool` object. */
  readonly functions?: readonly Ref[];
  /** MCP servers whose tools are all selected too. */
  readonly mcpServices?: readonly Service[];
  /**
   * The id of the model that the tools are for, which decides how their schemas are written.
   * Without it they get the portable form.
   */
  readonly model?: string;
  /** With `'continue'`, a denied function is hidden, or its call gets an error result. */
  readonly onDenied?: 'throw' | 'continue';
  /**
   * Toolgate cannot see what your model has read, so it takes the calls as following untrusted
   * content. `'trusted'` says that the model has read nothing but the caller's own words.
   */
  readonly trust?: 'trusted' | 'untrusted';
  /** Passed to policy, guards and tools. */
  readonly attributes?: Attributes;
}

/** Registered tools, for code that calls a model with its own SDK client. */
export class FunctionBridge {
  /** @internal */
  constructor(private readonly runtime: Runtime) {}

  /** Passes functions through the exposure gate for the current caller. An unknown name throws. */
  async select<const Ref extends FunctionRef = never, const Service extends string = never>(
    options: SelectOptions<Ref, Service> = {},
  ): Promise<FunctionSelection<CallOf<Ref, Service>>> {
    const { functions = [], mcpServices = [], model, onDenied, trust, attributes } = options;
    if (Array.isArray(options) || !Array.isArray(functions) || !Array.isArray(mcpServices)) {
      throw new UsageException('select() takes { functions: [...], mcpServices: [...] }.');
    }
    if (model !== undefined && typeof model !== 'string') {
      throw new UsageException("select() takes the model's id as a string.");
    }
    if (trust !== undefined && trust !== 'trusted' && trust !== 'untrusted') {
      throw new UsageException("select() takes trust as 'trusted' or 'untrusted'.");
    }
    const refs: readonly FunctionRef[] = functions;
    const tools = refs.map((ref) => (typeof ref === 'string' ? ref : ref?.name));
    const selection = { operation: OPERATION, tools, mcpServices, onDenied, trust } as const;
    const exposed = await exposeTools(this.runtime, selection, attributes);

    const { registry } = await this.runtime.application();
    for (const ref of refs) {
      if (typeof ref !== 'string' && registry.tools.get(ref.name)!.inputType !== ref.inputType) {
        throw new UsageException(
          `The registered tool "${ref.name}" has another inputType than the selected object.`,
        );
      }
    }
    return selectionOf(exposed, dialectOf(undefined, model));
  }

  /**
   * Gives the result messages of an `execute()` that suspended or was interrupted, in any process.
   * Like `runs.resume`, it is safe to repeat, and does not check who is asking.
   */
  async resume<Api extends BridgeApi>(
    workflowRunId: string,
    { api, signal }: { api: Api; signal?: AbortSignal },
  ): Promise<BridgeApis[Api]['result'][]> {
    if (!Object.hasOwn(CODECS, api)) {
      throw new UsageException(`api must be one of ${Object.keys(CODECS).join(', ')}.`);
    }
    const runs = new Runs(this.runtime);
    if ((await runs.get(workflowRunId)).operationName !== OPERATION) {
      throw new UsageException('The function bridge did not start this run. Use runs.resume().');
    }
    return CODECS[api].results(await runs.resume<CallResult[]>(workflowRunId, { signal }));
  }
}
