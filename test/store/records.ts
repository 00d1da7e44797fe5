export const bytes = (text: string) => Buffer.from(text);

/** The commit that takes a run to a version. */
export function step(id: string, version: number, run = {}, changes = {}) {
  return {
    run: {
      id,
      operation: 'resolve',
      tenantId: null,
      principalId: 'ann',
      owner: 'owner',
      status: 'running' as const,
      version,
      fence: 1,
      wakeAt: null,
      requestKey: null,
      conversationKey: null,
      evidenceCount: version,
      evidenceHead: `head ${version}`,
      mac: `mac ${version}`,
      createdAt: 1_800_000_000_000,
      updatedAt: 1_800_000_000_000,
      endedAt: null,
      ...run,
    },
    sealed: bytes(`sealed ${id} ${version}`),
    evidence: `${id} ${version}\n`,
    durable: false,
    ...changes,
  };
}

export const ended = (endedAt: number, run = {}) => ({ status: 'completed', endedAt, ...run });

export const approval = (id: string, fields = {}) => ({
  id,
  runId: 'a',
  tenantId: null,
  requesterId: 'ann',
  permission: 'refund:approve',
  expiresAt: null,
  ...fields,
});

export const inbox = (query = {}) => ({
  tenantId: null,
  permissions: ['refund:approve'],
  now: 100,
  limit: 100,
  ...query,
});

export const effect = (key: string, fields = {}) => ({
  key,
  owner: 'owner',
  fingerprint: 'print',
  ...fields,
});

export const share = (key: string, amount: number, max: number | null, fields = {}) => ({
  key,
  amount,
  max,
  since: 0,
  expiresAt: 2_000_000_000_000,
  ...fields,
});

export const taking = (holder: string, ...shares: ReturnType<typeof share>[]) => ({
  takeShares: { holder, shares },
});

export const ids = (records: { id: string }[]) => records.map(({ id }) => id);

export const numbered = (count: number) =>
  Array.from({ length: count }, (_, index) => String(index).padStart(4, '0'));

export async function collect<Item>(items: AsyncIterable<Item>) {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** An id in the form that real runs have, which listing them needs. */
export const runId = (n: number) => `00000000-${String(n).padStart(4, '0')}-7000-8000-00000000abcd`;
