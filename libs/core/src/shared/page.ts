import { InvalidRequestException } from './errors/usage-exception.js';

/** Selects one page of a list. */
export interface PageRequest {
  /** From 1 to 200. The default is 50. */
  readonly limit?: number;
  /** The `nextCursor` of the page before. */
  readonly cursor?: string;
}

/** One page of a list. */
export interface Page<T> {
  readonly items: T[];
  /** Absent on the last page. */
  readonly nextCursor?: string;
}

export function readPageRequest({ limit = 50, cursor }: PageRequest) {
  if (!Number.isInteger(limit) || limit < 1 || limit > 200) {
    throw new InvalidRequestException('page', '`limit` must be a whole number from 1 to 200.');
  }
  if (cursor !== undefined && !(typeof cursor === 'string' && /^[\w-]{1,64}$/.test(cursor))) {
    throw new InvalidRequestException(
      'page',
      '`cursor` must be the `nextCursor` of an earlier page.',
    );
  }
  return { limit, cursor };
}

/** Makes a page from up to `limit + 1` items; the extra one only shows that there are more. */
export function toPage<T>(items: T[], limit: number, cursorOf: (item: T) => string): Page<T> {
  if (items.length <= limit) return { items };
  return { items: items.slice(0, limit), nextCursor: cursorOf(items[limit - 1]!) };
}
