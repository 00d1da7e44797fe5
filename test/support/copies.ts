/**
 * SQL that stores `count` copies of each run, which is far quicker than making them. Their ids start
 * with `time`, the first 13 characters of an id. No copy is authentic, so they serve only as a crowd.
 */
export function copiesOf(
  runIds: readonly string[],
  { count, time, database }: { count: number; time: string; database: 'sqlite' | 'postgres' },
): string {
  const uuid = (text: string) =>
    database === 'sqlite' ? `unhex(${text}, '-')` : `cast(${text} as uuid)`;
  const originals = runIds.map((id, index) => `(${index}, '${id}')`).join(', ');
  const copies = `with recursive n (i) as (select 1 union all select i + 1 from n where i < ${count}),
    originals (k, original) as (values ${originals}),
    copies as (select original,
      '${time}-7000-8000-' || (100000000000 + i * ${runIds.length} + k) as copy from n cross join originals)`;
  const run = `operation, tenant_id, principal_id, owner, status, version, fence, evidence_count,
    evidence_head, mac, created_at, updated_at, ended_at`;
  return `${copies} insert into toolgate_runs (id, checkpointed_count, ${run})
      select copy, evidence_count, ${run} from copies cross join toolgate_runs where id = original;
    ${copies}, listed as materialized (
        select original, by_tenant, by_owner from originals, toolgate_listings where id = ${uuid('original')})
      insert into toolgate_listings (id, by_tenant, by_owner)
      select ${uuid('copy')}, by_tenant, by_owner from copies cross join listed
      where listed.original = copies.original`;
}
