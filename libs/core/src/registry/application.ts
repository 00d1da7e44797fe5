import type { ConfigurationProblem } from '../shared/errors/configuration-exception.js';
import { ToolgateException } from '../shared/errors/toolgate-exception.js';
import type { Listener, ListenerDeclaration } from '../declare/listener.js';
import type { CompiledOperation } from '../declare/operation.js';
import type { ToolgateLogger } from '../shared/logger.js';
import type { ToolDeclaration } from '../declare/tool.js';
import type { Class } from '../shared/types.js';
import type { OperationDeclaration } from './compile-operation.js';
import { checkTransactionOptions } from './check-transactions.js';
import { checkTrust } from './check-trust.js';
import { compileListeners } from './compile-listeners.js';
import { Diagnostics } from './diagnostics.js';
import type { SharedOptions } from './options.js';
import { setUpPolicy, warnOfDenials, type PolicySetup } from './policy-setup.js';
import { Registry } from './registry.js';
import { resolveSettings } from './settings.js';
import { checkSovereign } from './sovereign.js';

/** What a host found in the application. */
export interface Declarations {
  readonly tools: readonly ToolDeclaration[];
  /** Classes that have `@Operation` methods. */
  readonly services: readonly Class[];
  readonly listeners?: readonly ListenerDeclaration[];
  readonly problems: readonly ConfigurationProblem[];
}

/** An application's checked tools, operations and policy. Making one touches no store. */
export class Application {
  private constructor(
    readonly registry: Registry,
    readonly policy: PolicySetup,
    readonly listeners: readonly Listener[],
    private readonly logger: ToolgateLogger,
  ) {}

  /** Throws one `ConfigurationException` with every problem found. */
  static async load(
    options: SharedOptions,
    declarations: Declarations,
    host: { logger: ToolgateLogger; usesProviders: boolean },
  ): Promise<Application> {
    const diagnostics = new Diagnostics();
    diagnostics.problems.push(...declarations.problems);
    const registry = new Registry(options, resolveSettings(options, diagnostics));
    for (const [name, provider] of Object.entries(options.providers ?? {})) {
      if (typeof provider?.generate === 'function') {
        if (host.usesProviders) diagnostics.collect(`providers.${name}`, () => provider.check?.());
      } else {
        diagnostics.problem(
          `providers.${name}`,
          'It is not a provider.',
          'Pass one, such as new OpenAiProvider().',
        );
      }
    }
    checkTransactionOptions(options, diagnostics);
    for (const tool of declarations.tools) registry.addTool(tool, diagnostics);
    await loadServers(registry, diagnostics);
    for (const service of new Set(declarations.services)) {
      registry.register(registry.compileService(service, diagnostics), service);
    }

    const policy = setUpPolicy(registry, diagnostics);
    if (options.profile === 'sovereign')
      checkSovereign(registry, policy?.configuration, diagnostics);
    else if (options.allowedRegions) {
      diagnostics.problem(
        'allowedRegions',
        'It has no effect on its own.',
        "Set profile: 'sovereign'.",
      );
    }
    const listeners = compileListeners(options, declarations.listeners ?? [], diagnostics);
    const application = new Application(registry, policy!, listeners, host.logger);
    application.finish(registry.operations, diagnostics);
    return application;
  }

  /** Adds a class's operations after start-up, unless they are known. */
  addService(service: Class): ReadonlyMap<string, CompiledOperation> {
    const known = this.registry.operationsOf(service);
    if (known) return known;
    const diagnostics = new Diagnostics();
    const operations = this.registry.compileService(service, diagnostics);
    this.finish(operations, diagnostics);
    this.registry.register(operations, service);
    return operations;
  }

  /** Adds an operation after start-up. */
  addOperation(declaration: OperationDeclaration): CompiledOperation {
    const diagnostics = new Diagnostics();
    const operation = this.registry.compileOperation(declaration, diagnostics);
    const operations = new Map([[operation.name, operation]]);
    this.finish(operations, diagnostics);
    this.registry.register(operations);
    return operation;
  }

  private finish(
    operations: ReadonlyMap<string, CompiledOperation>,
    diagnostics: Diagnostics,
  ): void {
    for (const operation of operations.values())
      checkTrust(operation, this.policy?.allowlists?.configuration, diagnostics);
    const allowlists = diagnostics.problems.length === 0 && this.policy.allowlists;
    if (allowlists)
      for (const operation of operations.values())
        warnOfDenials(operation, allowlists, diagnostics);
    diagnostics.finish(this.logger);
  }
}

async function loadServers(registry: Registry, diagnostics: Diagnostics): Promise<void> {
  const servers = Object.entries(registry.options.mcpServers ?? {});
  const loaded = await Promise.allSettled(servers.map(([name, source]) => source.load(name)));
  loaded.forEach((result, index) => {
    const [name] = servers[index]!;
    registry.addServer(name, result.status === 'fulfilled' ? result.value : [], diagnostics);
    if (result.status === 'fulfilled') return;
    diagnostics.collect(`mcpServers.${name}`, () => {
      const error: unknown = result.reason;
      if (!(error instanceof ToolgateException) || 'problems' in error) throw error;
      diagnostics.problem(
        `mcpServers.${name}`,
        error.message,
        'Check that it is up and that its settings are right.',
      );
    });
  });
}
