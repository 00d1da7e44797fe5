import type { Trigger } from './dialect.js';
import { FIRST_SHIFTED_VALUE } from './wake-at.js';

const TAKEN = '(new.key, new.taken_at, new.amount)';
const GIVEN_BACK = '(old.key, old.taken_at, -old.amount)';

const logShares = (event: string, rows: string): Trigger => ({
  name: `toolgate_shares_${event}`,
  after: `${event} on toolgate_shares`,
  run: `insert into toolgate_share_changes (key, taken_at, amount) values ${rows}`,
});

/** In the order in which a commit locks their tables. wake-at.ts and share-totals.ts say why. */
export const triggers: readonly Trigger[] = [
  {
    name: 'toolgate_runs_keep_wake_at',
    after: 'update of wake_at on toolgate_runs',
    when: `new.wake_at < ${FIRST_SHIFTED_VALUE} and new.version = old.version
      and (old.wake_at is null or old.wake_at >= ${FIRST_SHIFTED_VALUE})`,
    run: 'update toolgate_runs set wake_at = old.wake_at where id = old.id',
  },
  logShares('insert', TAKEN),
  logShares('update', `${GIVEN_BACK}, ${TAKEN}`),
  logShares('delete', GIVEN_BACK),
];
