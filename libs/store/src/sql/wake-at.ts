import { sql, type Expression } from 'kysely';

/*
 * A replica of 0.1 may share the database during an upgrade. It cannot open the runs that later
 * releases commit, so its recovery must not find them. Their `wake_at` is therefore stored 2^62 ms
 * late, and a trigger keeps 0.1 from moving it. A second column would need a second index, and
 * building one stops the writes to a large table.
 */
const SHIFT = sql.raw(`${2n ** 62n}`);

/** Stored values below this are 0.1's, and are plain times. */
export const FIRST_SHIFTED_VALUE = 2n ** 61n;
export const FIRST_SHIFTED = sql.raw<number>(`${FIRST_SHIFTED_VALUE}`);

/** A time as this release stores it in `wake_at`. */
export function shifted(time: Expression<number | null>) {
  return sql<number>`cast(${time} as bigint) + ${SHIFT}`;
}

/** The time in `wake_at`, whichever release stored it. */
export const wakeAt = sql<
  number | null
>`case when wake_at < ${FIRST_SHIFTED} then wake_at else wake_at - ${SHIFT} end`;

/** A new `wake_at` that leaves a run of 0.1 where 0.1 finds it. */
export function moved(time: Expression<number | null>) {
  return sql<number>`cast(${time} as bigint)
    + case when wake_at < ${FIRST_SHIFTED} then 0 else ${SHIFT} end`;
}
