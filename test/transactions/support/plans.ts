const call = (name, ref) => ({ name, input: { ref } });

/** The batches that the model calls for one requester. `ref` names the row that a call asks for. */
export const PLANS = [
  (who) => [[call('pay', `${who}/a`), call('pay', `${who}/b`)]],
  (who) => [[call('approved', `${who}/a`)]],
  // `declined` writes its row, and then throws.
  (who) => [[call('declined', `${who}/a`)], [call('pay', `${who}/b`)]],
];

/** A requester's name says where their run is and what it does, so any process can tell. */
export const requester = (library, plan, label) => `${library}|${plan % PLANS.length}|${label}`;
export const libraryOf = (who) => who.split('|')[0];
export const planOf = (who) => PLANS[who.split('|')[1]](who);

/** The points at which a tool's transaction is open. */
export const INSIDE = ['after BEGIN', 'before the row', 'after the row', 'before COMMIT'];
