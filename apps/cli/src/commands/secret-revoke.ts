import { defineCommand } from '../command.js';
import { print } from '../output.js';
import { READER_OPTIONS, withWriter } from '../reader.js';
import { checkReceipts, readOperator, UPKEEP_OPTIONS } from '../upkeep.js';

export const secretRevoke = defineCommand({
  options: { ...UPKEEP_OPTIONS, ...READER_OPTIONS },
  notes:
    'Give the new secret, once every replica has it first in its list. ' +
    'If the command is cut short, nothing is lost: run it again.',
  async run(values) {
    const operator = readOperator(values);
    const { revoked, publicKey } = await withWriter(values, async (toolgate, store) => {
      await checkReceipts(values, store, 'this command would make those unreadable');
      return toolgate.revokeOldSecrets(operator);
    });
    if (revoked === 0) return print('The store believes no earlier secret. Nothing was changed.');
    return print(
      `Secrets revoked: ${revoked}\n\n` +
        'Unless evidence.signingKey is set, evidence is now signed with this key. ' +
        `Give it to your auditor.\n${publicKey.trimEnd()}`,
    );
  },
});
