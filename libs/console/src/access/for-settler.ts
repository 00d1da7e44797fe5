import type { Principal, Run, UnknownOutcome } from '#core';

/** Of a run of the viewer's tenant: it is not their own, and they hold the tool's approve permission. */
export function maySettle(
  viewer: Principal,
  { principalId }: Pick<Run, 'principalId'>,
  { permission }: UnknownOutcome,
): boolean {
  return principalId !== viewer.id && viewer.permissions.includes(permission);
}

/** A tool's error can hold anything, so it is only for those who need it to settle the write. */
export function withErrorForSettler<T extends Run>(viewer: Principal, run: T): T {
  const { unknownOutcome } = run;
  if (!unknownOutcome || maySettle(viewer, run, unknownOutcome)) return run;
  return { ...run, unknownOutcome: { ...unknownOutcome, error: undefined } };
}
