import { ConfigurationException } from '../shared/errors/configuration-exception.js';
import { operationMethodsOf, serviceOptionsOf } from '../declare/operation-decorators.js';
import { hasHadName, lineageOf, type Lineage } from '../declare/lineage.js';
import type { CompiledOperation, DirectSelection } from '../declare/operation.js';
import type { Tool, ToolDeclaration } from '../declare/tool.js';
import type { Class } from '../shared/types.js';
import { boundsOf, compileOperation, type OperationDeclaration } from './compile-operation.js';
import { checkTransactional } from './check-transactions.js';
import { compileTool } from './compile-tool.js';
import { Diagnostics, suggest } from './diagnostics.js';
import { checkOperationOptions, checkServiceOptions } from './known-options.js';
import type { SharedOptions } from './options.js';
import { resolveRoutes } from '../contracts/routes.js';
import type { Settings } from '../contracts/settings.js';

const MAX_SELECTIONS = 256;

/** Every tool and operation of an application. */
export class Registry {
  readonly tools = new Map<string, Tool>();
  readonly operations = new Map<string, CompiledOperation>();
  private readonly wireNames = new Map<string, Tool>();
  private readonly servers = new Map<string, string[]>();
  private readonly services = new Map<Class, Map<string, CompiledOperation>>();
  private readonly selections = new Map<string, CompiledOperation>();

  constructor(
    readonly options: SharedOptions,
    readonly settings: Settings,
  ) {}

  addTool(declaration: ToolDeclaration, diagnostics: Diagnostics): void {
    const tool = compileTool(declaration, this.settings, diagnostics);
    checkTransactional(tool, this.options, diagnostics);
    const other = this.tools.get(tool.name) ?? this.wireNames.get(tool.wireName);
    if (other) {
      diagnostics.problem(
        tool.where,
        other.name === tool.name
          ? `The tool name "${tool.name}" is already used by ${other.where}.`
          : `"${tool.name}" and "${other.name}" (${other.where}) both reach the model as "${tool.wireName}".`,
        'Give one of them another name.',
      );
      return;
    }
    this.tools.set(tool.name, tool);
    this.wireNames.set(tool.wireName, tool);
  }

  addServer(name: string, tools: readonly ToolDeclaration[], diagnostics: Diagnostics): void {
    for (const tool of tools) this.addTool(tool, diagnostics);
    this.servers.set(
      name,
      tools.map((tool) => tool.name),
    );
  }

  /** Compiles a class's operations. They take effect, through `register`, only if all is well. */
  compileService(type: Class, diagnostics: Diagnostics): Map<string, CompiledOperation> {
    const service = serviceOptionsOf(type);
    if (!service) {
      diagnostics.problem(type.name, 'It is not an AI service.', 'Put @AiService() on the class.');
    }
    diagnostics.unknownOptions(type.name, checkServiceOptions(service));
    const compiled = new Map<string, CompiledOperation>();
    for (const [method, options] of operationMethodsOf(type)) {
      const where = `${type.name}.${method}`;
      const declaration = {
        name: options.name ?? where,
        where,
        options: { system: service?.system, ...options },
      };
      compiled.set(method, this.compileOperation(declaration, diagnostics, [...compiled.values()]));
    }
    return compiled;
  }

  compileOperation(
    declaration: OperationDeclaration,
    diagnostics: Diagnostics,
    siblings: readonly CompiledOperation[] = [],
  ): CompiledOperation {
    const { name, where, options } = declaration;
    diagnostics.unknownOptions(where, checkOperationOptions(options));
    if (typeof name !== 'string' || !/^(?!toolgate:)\P{C}{1,200}$/u.test(name)) {
      diagnostics.problem(where, 'Its name is not valid.', 'Give 1 to 200 printable characters.');
    } else if (this.operations.has(name) || siblings.some((sibling) => sibling.name === name)) {
      diagnostics.problem(
        where,
        `There is already an operation called "${name}", and stored runs are matched by name.`,
        'Give one of them another name option.',
      );
    }
    return compileOperation(
      declaration,
      this.listedTools(where, options, diagnostics),
      this,
      diagnostics,
    );
  }

  register(operations: ReadonlyMap<string, CompiledOperation>, service?: Class): void {
    for (const operation of operations.values()) this.operations.set(operation.name, operation);
    if (service) this.services.set(service, new Map(operations));
  }

  operationsOf(service: Class): ReadonlyMap<string, CompiledOperation> | undefined {
    return this.services.get(service);
  }

  /** The operation of a stored run, if this application has it. */
  operationOfRun(
    name: string,
    { direct, model }: { direct?: DirectSelection; model?: string },
  ): CompiledOperation | undefined {
    try {
      const tools = direct?.tools?.map((tool) => everCalled(tool, this.tools)?.name ?? tool);
      const operation = direct
        ? this.direct({ ...direct, tools })
        : everCalled(name, this.operations);
      return operation && this.withModel(operation, model);
    } catch (error) {
      if (error instanceof ConfigurationException) return undefined;
      throw error;
    }
  }

  /** An operation with the model that `ask` named. Throws if that cannot be routed. */
  withModel(operation: CompiledOperation, model: string | undefined): CompiledOperation {
    if (model === undefined) return operation;
    const key = JSON.stringify([operation.name, model]);
    let variant = this.selections.get(key);
    if (!variant) {
      const routes = resolveRoutes(model, this.options, (problem, remedy) => {
        throw new ConfigurationException([
          { where: `${operation.name}, in ask()`, problem, remedy },
        ]);
      });
      if (this.selections.size >= MAX_SELECTIONS) this.selections.clear();
      this.selections.set(key, (variant = { ...operation, routes }));
    }
    return variant;
  }

  /** The operation behind a run that has no model. Throws if the selection names something unknown. */
  direct({ operation: name, tools, mcpServices, onDenied }: DirectSelection): CompiledOperation {
    const key = JSON.stringify([name, tools, mcpServices, onDenied]);
    let operation = this.selections.get(key);
    if (!operation) {
      const diagnostics = new Diagnostics();
      const options = { tools, mcpServices, onDenied };
      const listed = this.listedTools(name, options, diagnostics);
      if (diagnostics.problems.length > 0) throw new ConfigurationException(diagnostics.problems);
      operation = {
        name,
        lineage: lineageOf(name),
        kind: 'direct',
        options,
        system: '',
        tools: listed,
        routes: [],
        ...boundsOf({}, this.settings),
      };
      if (this.selections.size >= MAX_SELECTIONS) this.selections.clear();
      this.selections.set(key, operation);
    }
    return operation;
  }

  private listedTools(
    where: string,
    { tools = [], mcpServices = [] }: Pick<DirectSelection, 'tools' | 'mcpServices'>,
    diagnostics: Diagnostics,
  ): Map<string, Tool> {
    const served = mcpServices.flatMap((server) => {
      const names = this.servers.get(server);
      if (!names) {
        diagnostics.problem(
          where,
          `It lists the MCP server "${server}", which does not exist.`,
          suggest(server, [...this.servers.keys()]) ?? 'Add it to the mcpServers option.',
        );
      }
      return names ?? [];
    });
    const listed = new Map<string, Tool>();
    for (const name of [...tools, ...served]) {
      const tool = this.tools.get(name);
      if (tool) listed.set(name, tool);
      else {
        diagnostics.problem(
          where,
          `It lists the tool "${name}", which does not exist.`,
          suggest(name, [...this.tools.keys()]) ??
            'Declare it, and see that its class is a provider.',
        );
      }
    }
    return listed;
  }
}

function everCalled<T extends { name: string; lineage: Lineage }>(
  name: string,
  declared: ReadonlyMap<string, T>,
): T | undefined {
  return declared.get(name) ?? [...declared.values()].find((each) => hasHadName(each, name));
}
