import { ConfigurationException } from '../errors/configuration-exception.js';
import { keyIdOf, SealingKey } from './sealing.js';

// How keys are kept in a store's settings. Each secret has a ring, which only it can open.

/** The name of the first ring, and the start of the others'. */
export const FIRST_RING = 'keyring';

export interface StoredRing {
  readonly root: string;
  /** The keys of earlier secrets that are still believed. */
  readonly earlierKeys: readonly string[];
  /** These open only what a believed key has wrapped. The list only ever grows. */
  readonly revokedKeys?: readonly string[];
  /** Made at each revocation, in place of the one that the root gives. */
  readonly signingSeed?: string;
}

export interface Ring extends StoredRing {
  readonly key: SealingKey;
}

export const toKey = (text: string) => new SealingKey(Buffer.from(text, 'base64'));
export const toText = ({ bytes }: SealingKey) => bytes.toString('base64');

/** While this setting exists, the store takes no run from a process that seals with the key. */
export const fenceOf = (keyId: string) => `revoked.${keyId}`;

export function sealRing(key: SealingKey, ring: StoredRing): string {
  return key.seal(JSON.stringify(ring), FIRST_RING).toString('base64');
}

/** Every ring in the settings, and what it holds if one of these keys opens it. */
export function readRings(settings: ReadonlyMap<string, string>, own: readonly SealingKey[]) {
  return [...settings]
    .filter(([name]) => name.startsWith(FIRST_RING))
    .map(([name, value]) => {
      const sealed = Buffer.from(value, 'base64');
      const keyId = keyIdOf(sealed);
      const key = own.find(({ id }) => id === keyId);
      const text = key?.open(sealed, FIRST_RING);
      const ring: Ring | undefined = key && text ? { ...JSON.parse(text), key } : undefined;
      return { name, value, keyId, ring };
    });
}

/**
 * What some rings say together. Whoever has a revoked secret can write a ring with it, or put an
 * outdated one back, so the first secret is heard first, and the latest revocation counts.
 */
export function mergeRings(rings: readonly Ring[], own: readonly SealingKey[]) {
  const revoked = new Set<string>();
  const heard: Ring[] = [];
  for (const key of own) {
    if (revoked.has(toText(key))) continue;
    for (const ring of rings.filter((each) => each.key === key)) {
      heard.push(ring);
      for (const text of ring.revokedKeys ?? []) revoked.add(text);
    }
  }
  const sizeOf = (ring: Ring) => ring.revokedKeys?.length ?? 0;
  const latest = heard.filter((ring) => sizeOf(ring) === Math.max(...heard.map(sizeOf)));
  if (!heard[0]) return undefined;
  const believed = new Set(latest.flatMap((ring) => [toText(ring.key), ...ring.earlierKeys]));
  return {
    root: heard[0].root,
    earlierKeys: [...believed].filter((text) => !revoked.has(text)),
    revokedKeys: [...revoked],
    signingSeed: latest[0]?.signingSeed,
  } satisfies StoredRing;
}

export function wrongSecret(): ConfigurationException {
  const problem = 'The store was set up with a different secret.';
  const remedy = 'Give that one. To rotate, give both: secret: [next, previous].';
  return new ConfigurationException([{ where: 'secret', problem, remedy }]);
}

export function revokedSecret(): ConfigurationException {
  const problem = "This process's secret has been revoked.";
  const remedy = 'Start it with the secret that took its place, alone or first in the list.';
  return new ConfigurationException([{ where: 'secret', problem, remedy }]);
}
