import type { ApplicationConfig, DiscoveryService } from '@nestjs/core';
import {
  declareTool,
  toolMethodsOf,
  type Class,
  type ConfigurationProblem,
  type Declarations,
  type ToolDeclaration,
} from '#core';
import { moduleOptionProblems } from '../module/check-options.js';
import type { ToolgateModuleOptions } from '../module/options.js';
import { TOOLGATE_OPTIONS } from '../module/tokens.js';
import { globalGuardsOf } from '../tools/global-guards.js';
import { declareProviderTools, type ToolProvider } from '../tools/provider-tools.js';
import { classOf, providersOf, type ProviderEntry } from './container.js';
import { listenersOf } from './listeners.js';
import { serviceOf } from './services.js';

/** Finds every tool, AI service and listener of an application, and what is wrong with them. */
export async function discover(
  discovery: DiscoveryService,
  config: ApplicationConfig,
  options: ToolgateModuleOptions,
): Promise<Declarations & { problems: ConfigurationProblem[] }> {
  const entries = providersOf(discovery);
  const problems = [...moduleOptionProblems(options), ...repeatedSetUp(entries)];
  const globalGuards = globalGuardsOf(config, [options.requestOnlyGuards ?? []].flat());
  const tools: ToolDeclaration[] = [];
  for (const provider of toolProviders(entries)) {
    tools.push(...(await declareProviderTools(provider, globalGuards, problems)));
  }
  options.tools?.forEach((tool, index) => {
    if (
      typeof tool?.execute === 'function' &&
      toolMethodsOf(tool.constructor as Class).size === 0
    ) {
      tools.push(declareTool(tool));
    } else {
      problems.push({
        where: `tools[${index}]`,
        problem: 'It is not a defineTool() object.',
        remedy: "List a class with @AiTool methods or @FunctionCall in a module's providers.",
      });
    }
  });
  const services = entries.flatMap((entry) => serviceOf(entry) ?? []);
  return { tools, services, listeners: listenersOf(entries), problems };
}

function repeatedSetUp(entries: ProviderEntry[]): ConfigurationProblem[] {
  if (entries.filter(({ wrapper }) => wrapper.token === TOOLGATE_OPTIONS).length <= 1) return [];
  return [
    {
      where: 'ToolgateModule',
      problem: 'It is set up more than once, so it is unclear which policy applies.',
      remedy: 'Call forRoot or forRootAsync in the root module only; the module is global.',
    },
  ];
}

/** The providers that have tools. One that is provided twice counts once. */
function toolProviders(entries: ProviderEntry[]): ToolProvider[] {
  const providers: ToolProvider[] = [];
  for (const entry of entries) {
    // The token declares the tools of a mock, and of a factory that runs once per request.
    const type = [classOf(entry), entry.wrapper.token].find(
      (each): each is Class => typeof each === 'function' && toolMethodsOf(each as Class).size > 0,
    );
    if (!type) continue;
    const ofSameClass = providers.filter((other) => other.type === type);
    const { instance } = entry.wrapper;
    if (instance && ofSameClass.some((other) => other.wrapper.instance === instance)) continue;

    const first = ofSameClass.find((other) => isSameProvider(other, entry));
    if (first) {
      first.warnings.push(
        `Both ${first.module.name} and ${entry.module.name} provide ${type.name}, and the tool ` +
          `runs on the instance of ${first.module.name}. Provide it once, and export it.`,
      );
    } else {
      const label =
        ofSameClass.length > 0 ? ` (${String(entry.wrapper.name)} in ${entry.module.name})` : '';
      providers.push({ ...entry, type, label, warnings: [] });
    }
  }
  return providers;
}

/**
 * Whether two modules list the same provider. Two values or factories of one class differ on
 * purpose, so they count as two, and their tools' names clash.
 */
function isSameProvider({ wrapper: a }: ProviderEntry, { wrapper: b }: ProviderEntry): boolean {
  return a.token === b.token && a.metatype != null && a.metatype === b.metatype;
}
