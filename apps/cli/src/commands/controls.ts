import { isDeepStrictEqual } from 'node:util';
import type { Pause } from '#core';
import { defineCommand, JSON_OPTION, CliError, type Values } from '../command.js';
import { OPERATOR_OPTIONS, readOperator } from '../operator.js';
import { print, printJson, table } from '../output.js';
import { READER_OPTIONS, withWriter, withReader } from '../reader.js';

const SCOPE_OPTIONS = {
  tool: { value: 'name', help: 'Only this tool, by its name or a former one' },
  tenant: { value: 'id', help: "Only this tenant's writes" },
  all: { help: 'Every write of every tenant' },
  ...OPERATOR_OPTIONS,
} as const;

/** An unset shell variable must not widen a pause to everything, so that is asked for by name. */
function readScope(values: Values<typeof SCOPE_OPTIONS>) {
  const { tool: toolName, tenant: tenantId, all = false } = values;
  if (all === (toolName !== undefined || tenantId !== undefined))
    throw new CliError('Give --tool, --tenant or both, or else --all.');
  return { toolName, tenantId, ...readOperator(values) };
}

function describe(pauses: readonly Pause[]): string {
  const rows = pauses.map(({ toolName = '(all)', tenantId = '(all)', ...pause }) => {
    return [toolName, tenantId, pause.pausedAt, pause.pausedBy, pause.reason];
  });
  return table([['TOOL', 'TENANT', 'SINCE', 'BY', 'REASON'], ...rows]);
}

export const controlsPause = defineCommand({
  options: SCOPE_OPTIONS,
  notes: 'Once this has ended, no write that it covers starts on any replica.',
  async run(values) {
    const scope = readScope(values);
    const pause = await withWriter(values, ({ controls }) => controls.pause(scope));
    await print(`Paused.\n${describe([pause])}`);
  },
});

export const controlsUnpause = defineCommand({
  options: SCOPE_OPTIONS,
  notes: 'Give the same --tool and --tenant as the pause has. The runs that wait then go on.',
  async run(values) {
    const scope = readScope(values);
    const { lifted, left } = await withWriter(values, async ({ controls }) => {
      const inForce = () => controls.list({ tenantId: scope.tenantId });
      const before = await inForce();
      const overlapping = await controls.unpause(scope);
      const after = await inForce();
      const isGone = (pause: Pause) => !after.some((each) => isDeepStrictEqual(each, pause));
      return { lifted: before.some(isGone), left: overlapping };
    });
    const outcome = lifted ? 'Lifted.' : 'Nothing was lifted: no pause has exactly that scope.';
    const rest = left.length > 0 ? ` These are still in force:\n${describe(left)}` : '';
    await print(outcome + rest);
  },
});

export const controlsList = defineCommand({
  options: {
    tenant: { value: 'id', help: "Only those that cover some of this tenant's writes" },
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  async run(values) {
    const query = { tenantId: values.tenant };
    const pauses = await withReader(values, ({ controls }) => controls.list(query));
    if (values.json) await printJson(pauses);
    else await print(pauses.length > 0 ? describe(pauses) : 'Nothing is paused.');
  },
});
