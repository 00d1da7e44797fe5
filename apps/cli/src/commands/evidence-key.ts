import type { Evidence } from '#core';
import { defineCommand } from '../command.js';
import { print, warn } from '../output.js';
import { readSigningKey, SIGNER_OPTIONS, withReader } from '../reader.js';

export const evidenceKey = defineCommand({
  options: SIGNER_OPTIONS,
  notes: 'It prints every key that has signed a checkpoint in this store, in PEM form.',
  async run(values) {
    const signingKey = await readSigningKey(values);
    const show = async ({ evidence }: { evidence: Evidence }) => {
      const keys = new Set(await evidence.checkpointKeys());
      if (keys.size === 0 && !signingKey) {
        warn('No checkpoint is signed yet. This key is right unless evidence.signingKey is set.');
      }
      if (keys.size === 0 || signingKey) keys.add(await evidence.publicKey());
      await print([...keys].join('').trimEnd());
    };
    await withReader(values, show, signingKey);
  },
});
