export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;
/** What `spend` may take from one account. */
export const LIMIT = 100;

export const manager = { id: 'manager', tenantId: 't1', permissions: ['shop:approve'] };

/** A call for the model to make. `ref` names the effect that it asks for. */
export const call = (name, ref, more = {}) => ({ name, input: { ref, ...more } });

/** The batches that the model calls for one requester, in order. */
export const PLANS = {
  'two approved writes in a batch': (who) => [
    [call('lookup', who), call('pay', `${who}/a`), call('pay', `${who}/b`)],
  ],
  'an idempotent write and one that reconciles': (who) => [
    [call('credit', `${who}/a`), call('ship', `${who}/b`)],
  ],
  'an effect key asked for twice': (who) => [
    [call('voucher', `${who}/a`)],
    [call('voucher', `${who}/a`)],
  ],
  'two writes of which a limit admits one': (who) => [
    [call('spend', `${who}/a`, { account: who, amount: 60 })],
    [call('spend', `${who}/b`, { account: who, amount: 60 })],
  ],
};
