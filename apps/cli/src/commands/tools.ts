import {
  describeAmount,
  describeSafeguards,
  describeForecast,
  describeLimit,
  describeRule,
  limitUseOf,
  pausedToolsOf,
  WHILE_PAUSED,
  type Catalogue,
  type CatalogueRule,
  type CatalogueTool,
  type LimitUse,
  type PausedTool,
} from '#core';
import { EXPORT_OPTION, MODULE_NOTE, withApplication } from '../application.js';
import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson, table, visible } from '../output.js';
import { READER_OPTIONS, withReader } from '../reader.js';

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
];

const LIVE_OPTIONS = {
  tenant: { value: 'id', help: 'With --live: the tenant. Default: callers without one' },
  principal: { value: 'id', help: 'With --live: add the limits that are counted per principal' },
  key: { value: 'key', help: 'With --live: add the limits that are counted per key' },
  ...READER_OPTIONS,
} as const;

interface Live {
  readonly paused: readonly PausedTool[];
  readonly use: readonly LimitUse[];
}

export const tools = defineCommand({
  options: {
    ...EXPORT_OPTION,
    ...JSON_OPTION,
    live: { help: 'Read from the store what is paused, and how much of each limit is used' },
    ...LIVE_OPTIONS,
  },
  notes: MODULE_NOTE,
  async run(values, path) {
    const stray = Object.keys(LIVE_OPTIONS).find((name) => name in values);
    if (stray && !values.live) throw new CliError(`--${stray} has no effect without --live.`);
    const catalogue = await withApplication(path, values.export, (toolgate) =>
      toolgate.catalogue(),
    );
    const query = { tenantId: values.tenant, principalId: values.principal, key: values.key };
    const live = values.live
      ? await withReader(values, async ({ runtime }): Promise<Live> => {
          const services = await runtime.start();
          const paused = await pausedToolsOf(services, catalogue, query.tenantId);
          return { paused, use: await limitUseOf(services, catalogue, query) };
        })
      : undefined;
    await (values.json ? printJson({ ...catalogue, ...live }) : print(describe(catalogue, live)));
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
  confirms,
  dependsOn,
}: CatalogueTool) {
  const confirmsFirst = confirms && decision === 'REQUIRE_APPROVAL';
  const least = confirmsFirst ? `REQUIRE_CONFIRMATION, ${decision}` : decision;
  const isOpen = dependsOn.length > 0 && decision !== 'CUSTOM';
  const decisions = isOpen ? `${least} or stricter (${dependsOn.join(', ')})` : least;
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

const ruleRow = (rule: CatalogueRule) => [
  `Rule ${rule.name}`,
  [rule.description, describeRule(rule)].filter(Boolean).join(' '),
];

/** What happens to a tool's calls, in words. */
function explain(tool: CatalogueTool, { paused, use }: Live): string {
  const { title, text } = describeForecast(tool);
  const limits = tool.limits.map((limit) => {
    const found = use.find((each) => each.toolName === tool.name && each.limit === limit.name);
    const used = found ? ` Used: ${describeAmount(found.used, limit)}.` : '';
    return [`Limit ${limit.name}`, describeLimit(limit) + used];
  });
  const pause = paused.find(({ toolName }) => toolName === tool.name);
  const rows = [
    ...(pause ? [['Paused', `Since ${pause.since}. ${WHILE_PAUSED}`]] : []),
    ['Calls', text],
    ...describeSafeguards(tool).map((safeguard) => ['', safeguard]),
    ['Approval mode', tool.security?.approval],
    ...tool.rules.map(ruleRow),
    ...limits,
  ];
  return `${visible(tool.name)}: ${pause ? 'Paused' : title}\n${table(rows, '  ')}`;
}

function describe(catalogue: Catalogue, live: Live = { paused: [], use: [] }): string {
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
  const explained = catalogue.tools.map((tool) => explain(tool, live));
  if (catalogue.rules.length > 0)
    explained.push(`On every run\n${table(catalogue.rules.map(ruleRow), '  ')}`);
  return [`Policy version ${visible(catalogue.policyVersion)}`, ...explained, ...blocks].join(
    '\n\n',
  );
}
