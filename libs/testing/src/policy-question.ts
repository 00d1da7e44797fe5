import {
  EnforcementPoint,
  GATES,
  toPrincipal,
  UsageException,
  type Application,
  type PolicyContext,
  type PrincipalLike,
  type GateDecision,
  type Tool,
} from '#core';

/** What to ask a policy. It needs a `tool`, an `at`, or both. */
export interface PolicyQuestion extends Partial<
  Pick<
    PolicyContext,
    | 'attributes'
    | 'conversationId'
    | 'history'
    | 'sawUntrusted'
    | 'result'
    | 'isError'
    | 'approved'
    | 'confirmed'
    | 'providerName'
    | 'modelName'
  >
> {
  readonly tool?: string;
  /** The arguments as a model would write them. They are validated, and get their defaults. */
  readonly input?: unknown;
  readonly principal?: PrincipalLike;
  /** One enforcement point. By default: exposure and then execution, which a real call must pass. */
  readonly at?: EnforcementPoint;
  /** By default the first operation that lists the tool. It supplies the provider and the model. */
  readonly operation?: string;
}

/** Puts a question to an application's `PolicyGuard`, with the context that a run would give it. */
export async function askPolicy(
  application: Application,
  question: PolicyQuestion,
): Promise<GateDecision> {
  const { tool: toolName, input, principal, at, operation: operationName, ...facts } = question;
  const { tools, operations } = application.registry;
  checkPoint(question);
  const tool = toolName === undefined ? undefined : named('tool', toolName, tools);
  const operation =
    operationName === undefined
      ? [...operations.values()].find((each) => !tool || each.tools.has(tool.name))
      : named('operation', operationName, operations);
  if (operation && tool && !operation.tools.has(tool.name)) {
    throw new UsageException(`${operation.name} does not list the tool "${tool.name}".`);
  }

  const decide = async (enforcementPoint: EnforcementPoint) =>
    application.policy.guard.decide({
      enforcementPoint,
      workflowRunId: 'test',
      operationName: operation?.name ?? 'test',
      principal: principal && toPrincipal(principal),
      attributes: {},
      providerName: operation?.routes[0]?.providerName,
      modelName: operation?.routes[0]?.model,
      toolName,
      toolSecurity: tool?.security,
      ...(tool &&
        enforcementPoint !== 'BEFORE_TOOL_EXPOSURE' && {
          input: await parseInput(application, tool, input),
        }),
      ...facts,
    });

  if (at) return decide(at);
  const exposure = await decide('BEFORE_TOOL_EXPOSURE');
  return exposure.type === 'DENY' ? exposure : decide('BEFORE_TOOL_EXECUTION');
}

function checkPoint({ tool, at = 'BEFORE_TOOL_EXECUTION' }: PolicyQuestion): void {
  named('enforcement point', at, new Map(Object.entries(EnforcementPoint)));
  if (GATES[at].concernsTool !== (tool !== undefined)) {
    throw new UsageException(`A question at ${at} ${tool ? 'takes no' : 'needs a'} \`tool\`.`);
  }
}

function named<T>(kind: string, name: string, known: ReadonlyMap<string, T>): T {
  const found = known.get(name);
  if (found !== undefined) return found;
  const names = [...known.keys()].join(', ') || 'none';
  throw new UsageException(`There is no ${kind} called "${name}". There are: ${names}.`);
}

async function parseInput({ registry }: Application, tool: Tool, input: unknown = {}) {
  const { maxArgumentBytes: maxBytes, maxArgumentDepth: maxDepth } = registry.settings.bounds;
  const text = typeof input === 'string' ? input : JSON.stringify(input);
  const parsed = await tool.schema.parse(text, { maxBytes, maxDepth });
  if (parsed.ok) return parsed.value;
  throw new UsageException(
    `The input does not fit "${tool.name}", so no policy would be asked. ${parsed.problem}`,
  );
}
