import type { EvidenceFact } from '#core';

/** What a request for approval takes, in a few words. */
export function describeRequirement({
  quorum,
  permissions,
  timeoutMs,
  exceededLimits,
}: NonNullable<EvidenceFact['requirement']>): string {
  const within = timeoutMs === undefined ? '' : `, within ${timeoutMs / 1000} s`;
  const past = exceededLimits ? `, past the limit ${exceededLimits.join(' and ')}` : '';
  return `needs ${quorum} with ${permissions.join(' and ')}${within}${past}`;
}
