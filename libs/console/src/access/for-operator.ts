import type { Attention, AttentionItem, AttentionKind, Page, PageRequest, Principal } from '#core';
import type { ShownItem } from '../api-types.js';
import { maySettle } from './for-settler.js';

/** A write's input and error are content, so only those who can settle it are shown them here. */
export function itemForViewer(viewer: Principal, item: AttentionItem): ShownItem {
  if (item.kind !== 'unknown-outcome' || maySettle(viewer, item.run, item.outcome)) return item;
  const { input: _, error: __, ...outcome } = item.outcome;
  return { ...item, outcome };
}

type UnknownItem = AttentionItem & { readonly kind: 'unknown-outcome' };

/** The unknown outcomes that a viewer can settle. Its cursor is never someone else's item. */
export async function listSettleable(
  attention: Attention,
  viewer: Principal,
  { limit = 50, cursor }: PageRequest,
): Promise<Page<UnknownItem>> {
  const kind: AttentionKind = 'unknown-outcome';
  const found: UnknownItem[] = [];
  do {
    const page = await attention.list({ tenantId: viewer.tenantId, kind, limit, cursor });
    for (const item of page.items)
      if (item.kind === kind && maySettle(viewer, item.run, item.outcome)) found.push(item);
    cursor = page.nextCursor;
  } while (cursor && found.length <= limit);
  return { items: found.slice(0, limit), nextCursor: found[limit] && found[limit - 1]?.id };
}
