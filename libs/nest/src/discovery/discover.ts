import type { ModulesContainer } from '@nestjs/core';
import {
  declareTool,
  hostOptionsCheck,
  toolMethodsOf,
  type Class,
  type ConfigurationProblem,
  type Declarations,
  type ToolDeclaration,
} from '#core';
import type { ToolgateModuleOptions } from '../module/options.js';
import { TOOLGATE_OPTIONS } from '../module/tokens.js';
import { declareProviderTools, type ToolProvider } from '../tools/provider-tools.js';
import { classOf, membersOf, type Member } from './container.js';
import { serviceOf } from './services.js';

/** Finds every tool and AI service of an application, and what is wrong with them. */
export async function discover(
  modules: ModulesContainer,
  options: ToolgateModuleOptions,
): Promise<Declarations & { problems: ConfigurationProblem[] }> {
  const members = membersOf(modules);
  const problems = moduleProblems(members, options);
  const tools: ToolDeclaration[] = [];
  for (const provider of toolProviders(members)) {
    tools.push(...(await declareProviderTools(provider, problems)));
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
  return { tools, services: members.flatMap((member) => serviceOf(member) ?? []), problems };
}

const checkOptions = hostOptionsCheck<ToolgateModuleOptions>({ principal: true, tools: true });

function moduleProblems(members: Member[], options: ToolgateModuleOptions): ConfigurationProblem[] {
  const problems = checkOptions(options).map((found) => ({ where: 'options', ...found }));
  if (members.filter(({ wrapper }) => wrapper.token === TOOLGATE_OPTIONS).length > 1) {
    problems.push({
      where: 'ToolgateModule',
      problem: 'It is set up more than once, so it is unclear which policy applies.',
      remedy: 'Call forRoot or forRootAsync in the root module only; the module is global.',
    });
  }
  if (options.principal !== undefined && typeof options.principal !== 'function') {
    problems.push({
      where: 'principal',
      problem: 'It is not a function.',
      remedy: 'Pass one, such as (context) => context.switchToHttp().getRequest().user.',
    });
  }
  return problems;
}

/** The members that have tools. One that is provided twice counts once. */
function toolProviders(members: Member[]): ToolProvider[] {
  const providers: ToolProvider[] = [];
  for (const member of members) {
    // The token declares the tools of a mock, and of a factory that runs once per request.
    const type = [classOf(member), member.wrapper.token].find(
      (each): each is Class => typeof each === 'function' && toolMethodsOf(each as Class).size > 0,
    );
    if (!type) continue;
    const namesakes = providers.filter((other) => other.type === type);
    const { instance } = member.wrapper;
    if (instance && namesakes.some((other) => other.wrapper.instance === instance)) continue;

    const twin = namesakes.find((other) => isListedAlike(other, member));
    if (twin) {
      twin.warnings.push(
        `Both ${twin.module.name} and ${member.module.name} provide ${type.name}, and the tool ` +
          `runs on the instance of ${twin.module.name}. Provide it once, and export it.`,
      );
    } else {
      const label =
        namesakes.length > 0 ? ` (${String(member.wrapper.name)} in ${member.module.name})` : '';
      providers.push({ ...member, type, label, warnings: [] });
    }
  }
  return providers;
}

/** Two values or factories of one class differ on purpose, so their tools' names clash. */
function isListedAlike({ wrapper: a }: Member, { wrapper: b }: Member): boolean {
  return a.token === b.token && a.metatype != null && a.metatype === b.metatype;
}
