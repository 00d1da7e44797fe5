import { createHash, generateKeyPairSync } from 'node:crypto';
import { verifyEvidence } from 'toolgate/standalone';
import { ann } from '../support/desk.js';

export const zed = { ...ann, id: 'zed-of-globex', tenantId: 'globex' };

/** One completed run with a look-up. Gives its id. */
export async function lookUp({ model, ask }, principal = ann) {
  let id;
  model.calls('lookup', { orderId: 'o1' }).says('Done');
  await ask({ onFinish: (summary) => (id = summary.workflowRunId) }, principal);
  return id;
}

export const exported = ({ toolgate }, filter) => toolgate.evidence.export(filter).toArray();

/** Verifies the given lines, or a fresh export, with the desk's own key. */
export async function verified(shop, { lines, filter, ...options } = {}) {
  return verifyEvidence(lines ?? (await exported(shop, filter)), {
    publicKey: await shop.toolgate.evidence.publicKey(),
    allowFiltered: filter !== undefined,
    ...options,
  });
}

export const codesOf = (report) => report.problems.map(({ code }) => code);

export function keyPair(type = 'ed25519') {
  return generateKeyPairSync(type, {
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
}

/** Hashes records into a valid chain, as anyone can from the documented format. */
export function rechain(records) {
  let head = '';
  const lines = records.map(({ hash: _old, ...record }) => {
    head = createHash('sha256')
      .update(head + JSON.stringify(record))
      .digest('base64url');
    return `${JSON.stringify({ ...record, hash: head })}\n`;
  });
  return { lines, head };
}
