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
  'TRUST',
  'AUTHORITY',
  'EGRESS',
  'RULES',
  'LIMITS',
];

export const tools = defineCommand({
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
  trust,
  authority,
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
    typeof trust === 'string' ? trust : `only [${trust.trusted.join(',')}]`,
    authority ? `[${authority.join(',')}]` : undefined,
    security?.allowedHosts.join(',') || security?.managedNetworkEgress,
    rules,
    caps.join('; ') || undefined,
  ];
}

const UNTRACED = { approve: 'needs approval', confirm: 'needs confirmation', deny: 'is denied' };

/** Where untrusted text can enter an operation, and what it can reach with nobody asked. */
function reachOf(
  { untrustedSources, unattended }: Catalogue['operations'][number],
  listed: readonly CatalogueTool[],
): string {
  const reached = listed
    .filter((tool) => unattended.some(({ name }) => name === tool.name))
    .map(({ name, authority, untraced = 'approve' }) => {
      if (!authority) return `${name}: no authority is declared, so it then ${UNTRACED[untraced]}`;
      if (authority.length === 0) return `${name}: with any arguments`;
      return `${name}: if ${authority.join(', ')} can be traced; otherwise it ${UNTRACED[untraced]}`;
    });
  return table(
    [
      ['Untrusted sources', untrustedSources.join(', ') || 'no tool, though a message can be one'],
      ['Can reach', reached[0] ?? 'no unattended write'],
      ...reached.slice(1).map((line) => ['', line]),
    ],
    '  ',
  );
}

function describe(catalogue: Catalogue): string {
  const block = (title: string, listed: readonly CatalogueTool[]) =>
    `${visible(title)}\n${listed.length > 0 ? table([HEADING, ...listed.map(rowOf)], '  ') : '  No tools.'}`;
  const blocks = catalogue.operations.map((operation) => {
    const models = operation.models.map(({ provider, model }) => `${provider}/${model}`);
    const listed = catalogue.tools.filter(({ name }) => operation.tools.includes(name));
    const rows = block(`${operation.name} (${models.join(', ')})`, listed);
    return listed.length > 0 ? `${rows}\n\n${reachOf(operation, listed)}` : rows;
  });
  const offered = new Set(catalogue.operations.flatMap((operation) => operation.tools));
  const others = catalogue.tools.filter(({ name }) => !offered.has(name));
  if (others.length > 0) blocks.push(block('In no operation', others));
  return [`Policy version ${visible(catalogue.policyVersion)}`, ...blocks].join('\n\n');
}
