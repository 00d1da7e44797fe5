import {
  exposeTools,
  inScope,
  loggable,
  PolicyViolationException,
  ToolgateException,
  type Principal,
  type Runtime,
  type Tool,
} from '#core';
import { withoutHeaderMarks } from '../header-marks.js';
import { IDEMPOTENCY_KEY } from '../protocol.js';
import { failureAnswer, type Answer } from './answers.js';
import type { RouteSettings } from './options.js';
import { serveCall } from './served-call.js';

const OPERATION = 'toolgate:mcp';
const MAX_KEY_LENGTH = 256;

/** A request that is answered with a JSON-RPC error. Its message is meant for the client. */
export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

const invalidParams = (message: string) => new RpcError(-32602, message);
const mcpNameOf = (tool: Tool) => (/^[\w.-]{1,128}$/.test(tool.name) ? tool.name : tool.wireName);

const descriptions = new WeakMap<Tool, ReturnType<typeof describe>>();

function descriptionOf(tool: Tool) {
  let description = descriptions.get(tool);
  if (!description) descriptions.set(tool, (description = describe(tool)));
  return description;
}

function describe(tool: Tool) {
  return {
    name: mcpNameOf(tool),
    description: tool.options.description,
    // Nothing here compares such a header with the body, so no gateway may be led to trust one.
    inputSchema: { ...withoutHeaderMarks(tool.schema.jsonSchema), type: 'object' as const },
    annotations: { readOnlyHint: !tool.writes, idempotentHint: tool.options.idempotent ?? false },
  };
}

/** `tools/list` and `tools/call` for one route. */
export class ServedTools {
  private constructor(
    private readonly runtime: Runtime,
    private readonly settings: RouteSettings,
    private readonly byMcpName: ReadonlyMap<string, Tool>,
  ) {}

  /** Throws a `ConfigurationException` if a listed tool does not exist. */
  static async load(runtime: Runtime, settings: RouteSettings): Promise<ServedTools> {
    const { registry } = await runtime.application();
    const { tools } = registry.direct({ operation: OPERATION, tools: settings.tools });
    const named = [...tools.values()].map((tool) => [mcpNameOf(tool), tool] as const);
    return new ServedTools(runtime, settings, new Map(named));
  }

  async list(principal: Principal) {
    try {
      const { tools } = await this.expose(principal, this.settings.tools, 'continue');
      return { tools: tools.map(descriptionOf) };
    } catch (error) {
      this.log(error);
      throw new RpcError(-32603, 'The tools could not be listed.');
    }
  }

  async call(
    principal: Principal,
    params: { name: string; arguments?: unknown; _meta?: Record<string, unknown> },
    signal: AbortSignal,
  ): Promise<Answer> {
    const key = params._meta?.[IDEMPOTENCY_KEY] ?? undefined;
    if (key !== undefined && (typeof key !== 'string' || !key || key.length > MAX_KEY_LENGTH)) {
      throw invalidParams(`${IDEMPOTENCY_KEY} must be text of 1 to ${MAX_KEY_LENGTH} characters.`);
    }
    const tool = this.byMcpName.get(params.name);
    try {
      const exposed = tool && (await this.expose(principal, [tool.name], 'throw'));
      if (tool && exposed?.tools.length)
        return await serveCall(this.runtime, {
          tool,
          exposed,
          input: params.arguments,
          key,
          signal,
        });
    } catch (error) {
      const isHidden =
        error instanceof PolicyViolationException &&
        error.enforcementPoint === 'BEFORE_TOOL_EXPOSURE';
      // A run reports its own failures, as events and in evidence.
      if (!(error instanceof ToolgateException && error.workflowRunId)) this.log(error);
      if (!isHidden) return failureAnswer(error);
    }
    // A hidden tool looks the same as one that does not exist.
    throw invalidParams('There is no such tool.');
  }

  private expose(principal: Principal, tools: readonly string[], onDenied: 'throw' | 'continue') {
    const { trust } = this.settings;
    return inScope({ principal: () => principal }, () =>
      exposeTools(this.runtime, { operation: OPERATION, tools, onDenied, trust, polled: true }),
    );
  }

  private log(error: unknown): void {
    this.runtime.logger.error(`An MCP request failed: ${loggable(error)}`);
  }
}
