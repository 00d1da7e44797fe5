import { signedAnew } from '../audit/checkpoints.js';
import { toPem } from '../audit/keys.js';
import { isAuthentic, signRunRecord } from '../journal/run-record.js';
import { onRecord } from '../journal/upkeep-record.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { checkReceipts, readActor, type ActorOptions } from './erasure.js';
import type { Runtime } from './runtime.js';

/** What `toolgate.revokeOldSecrets` did. */
export interface Revocation {
  /** The number of secrets that it revoked: 0 if the store believed no other. */
  readonly revoked: number;
  /** The key that signs evidence from now on, in PEM form. It is new unless you hold it yourself. */
  readonly publicKey: string;
}

export async function countOldSecrets(runtime: Runtime): Promise<number> {
  return (await runtime.withLatestKeys()).keyring.oldSecrets;
}

/** Answers `toolgate.revokeOldSecrets`. */
export async function revokeOldSecrets(
  runtime: Runtime,
  options: ActorOptions,
): Promise<Revocation> {
  const actor = readActor(options);
  if (actor.by?.tenantId !== undefined)
    throw new UsageException('The secret is that of every tenant, so `by` must have no tenant.');
  const { store, keyring, journals, receipts, signer } = await runtime.start();

  const move = async () => {
    await store.rekey({
      mac: (run) =>
        !keyring.isOwnMac(run.mac) && isAuthentic(run, keyring)
          ? signRunRecord(run, keyring).mac
          : undefined,
      sealed: (sealed) => keyring.wrap(sealed),
      checkpoint: (checkpoint) => signedAnew(checkpoint, keyring),
    });
    await receipts?.wrapAll();
  };
  const revoked = await keyring.countRevocable();
  if (revoked > 0) {
    const left = await checkReceipts({ store, receipts }, options, 'would make those unreadable');
    await onRecord(journals, { ...actor, ...left, tenantId: null }, 'revoked', () =>
      keyring.revokeOldSecrets(move),
    );
    await signer.catchUp();
  }
  return { revoked, publicKey: toPem(signer.key.name) };
}
