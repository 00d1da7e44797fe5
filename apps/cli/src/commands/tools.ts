import type { Catalogue, CatalogueTool } from '#core';
import { loadCatalogue } from '../application.js';
import { defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, visible } from '../output.js';

const HEADING = [
  'TOOL',
  'EFFECT',
  'PERMISSION',
  'RISK',
  'DECISION',
  'REPEATS',
  'EGRESS',
  'RULES',
  'LIMITS',
];

export const tools = defineCommand({
  name: 'tools',
  summary: 'Print what each operation of an application may do',
  argument: 'module',
  options: {
    export: { value: 'name', help: 'The export to use, if there are several' },
    ...JSON_OPTION,
  },
  notes:
    'The module is compiled JavaScript that exports a Nest module, such as dist/app.module.js,\n' +
    'or a Toolgate from createToolgate(). It is imported, so its code runs.',
  async run(values, path) {
    const catalogue = await loadCatalogue(path, values.export);
    await (values.json ? printJson(catalogue) : print(describe(catalogue)));
  },
});

function rowOf({
  name,
  sideEffectLevel,
  security,
  decision,
  reasonCode,
  repeats,
  hasEffectKey,
  rules,
  limits,
}: CatalogueTool) {
  const caps = limits.map(
    (limit) =>
      `${limit.name} <= ${limit.max ?? '(by caller)'} per ${limit.per} in ${limit.windowMs / 1000} s`,
  );
  const confirmsFirst =
    security?.approval === 'CONFIRM' && ['REQUIRE_APPROVAL', 'CUSTOM'].includes(decision);
  const decisions = confirmsFirst ? `REQUIRE_CONFIRMATION, ${decision}` : decision;
  return [
    name,
    sideEffectLevel,
    security?.permission,
    security?.risk,
    reasonCode ? `${decision} (${reasonCode})` : decisions,
    hasEffectKey ? 'effectKey' : repeats,
    security?.allowedHosts.join(',') || security?.managedNetworkEgress,
    rules,
    caps.join('; ') || undefined,
  ];
}

function describe(catalogue: Catalogue): string {
  const block = (title: string, listed: readonly CatalogueTool[]) =>
    `${visible(title)}\n${listed.length > 0 ? table([HEADING, ...listed.map(rowOf)], '  ') : '  No tools.'}`;
  const blocks = catalogue.operations.map(({ name, models, tools: names }) =>
    block(
      `${name} (${models.map(({ provider, model }) => `${provider}/${model}`).join(', ')})`,
      catalogue.tools.filter((tool) => names.includes(tool.name)),
    ),
  );
  const offered = new Set(catalogue.operations.flatMap((operation) => operation.tools));
  const others = catalogue.tools.filter(({ name }) => !offered.has(name));
  if (others.length > 0) blocks.push(block('In no operation', others));
  return [`Policy version ${visible(catalogue.policyVersion)}`, ...blocks].join('\n\n');
}
