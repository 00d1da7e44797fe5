import { RECEIPTS_SETTING, type ActorOptions, type Store } from '#core';
import { CliError, type Values } from './command.js';

export const UPKEEP_OPTIONS = {
  by: { value: 'id', help: 'Who you are, for the evidence. Required' },
  reason: { value: 'text', help: 'Why' },
  'without-receipts': { help: 'Go on although the application has transactional tools' },
} as const;

type UpkeepValues = Values<typeof UPKEEP_OPTIONS>;

export function readOperator(values: UpkeepValues): ActorOptions {
  const { by, reason, 'without-receipts': withoutReceipts } = values;
  if (by === undefined) throw new CliError('Say who you are with --by. The evidence records it.');
  return { by: { id: by }, reason, withoutReceipts };
}

/** Receipts are in the application's own database, which only the application can reach. */
export async function checkReceipts(values: UpkeepValues, store: Store, loss: string) {
  if (values['without-receipts'] || !(await store.readSettings()).has(RECEIPTS_SETTING)) return;
  throw new CliError(
    `The application keeps the results of transactional tools in its own database, and ${loss}. ` +
      'Do this from the application or its console, or give --without-receipts.',
  );
}
