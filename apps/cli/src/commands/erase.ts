import { CliError, defineCommand, JSON_OPTION } from '../command.js';
import { print, printJson } from '../output.js';
import { READER_OPTIONS, withWriter } from '../reader.js';
import { checkReceipts, readOperator, UPKEEP_OPTIONS } from '../upkeep.js';

export const erase = defineCommand({
  options: {
    principal: { value: 'id', help: 'The person whose data to erase' },
    everyone: { help: "Erase all of the tenant's data" },
    tenant: { value: 'id', help: 'Their tenant' },
    'no-tenant': { help: 'The person has no tenant' },
    ...UPKEEP_OPTIONS,
    ...JSON_OPTION,
    ...READER_OPTIONS,
  },
  notes:
    'It cannot be undone. The exit code is 1 if some runs were left because they have not ended.',
  async run(values) {
    const { principal: id, everyone = false, tenant: tenantId, 'no-tenant': none = false } = values;
    if (everyone === (id !== undefined))
      throw new CliError('Give either --principal or --everyone.');
    if (none === (tenantId !== undefined))
      throw new CliError('Give either --tenant or --no-tenant.');
    if (everyone && none) throw new CliError('--everyone needs --tenant.');
    const operator = readOperator(values);
    const erasure = await withWriter(values, async ({ runs }, store) => {
      await checkReceipts(values, store, 'this command cannot erase those');
      return id === undefined
        ? runs.eraseTenant(tenantId ?? '', operator)
        : runs.erase({ id, tenantId }, operator);
    });
    const { erased, unfinished } = erasure;
    const lines = [`Runs erased: ${erased}`];
    if (unfinished.length > 0)
      lines.push('These have not ended. Cancel or settle them, and erase again:', ...unfinished);
    await (values.json ? printJson(erasure) : print(lines.join('\n')));
    return unfinished.length > 0 ? 1 : 0;
  },
});
