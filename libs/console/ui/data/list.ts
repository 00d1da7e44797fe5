import { useMemo } from 'preact/hooks';
import type { Page } from '#core';
import { get, withQuery } from './api.js';
import { useLive, useLoader, type Resource } from './hooks.js';
import { hrefWith, noteInUrl, useRoute, type Query } from './router.js';
import { WorkList, type Shown } from './work-list.js';

export interface List<T> extends Resource<Shown<T>> {
  /** Of a list of work: adds a page. */
  readonly showMore?: () => void;
  /** Of any other list: links to the next page and the first, where there is one. */
  readonly next?: string;
  readonly first?: string;
}

interface ListOptions<T> {
  /** Filters for the route. The list starts afresh when they change. */
  readonly query?: Query;
  /**
   * Makes it a list of work, in which no button moves while someone reaches for it. New items are
   * added at the end. One that leaves the server's list keeps its place, and is in `data.gone`.
   */
  readonly keepBy?: (item: T) => string;
}

/** A paged route, kept up to date. The position is in the URL, as `cursor` or as `pages`. */
export function useList<T>(path: string, { query = {}, keepBy }: ListOptions<T> = {}): List<T> {
  const position = useRoute().query;
  const filtered = withQuery(path, query);
  const read = (page: Query) => get<Page<T>>(withQuery(path, { ...query, ...page }));
  const work = useMemo(
    () => keepBy && new WorkList(read, keepBy, Number(position.pages)),
    [filtered],
  );
  const cursor = work ? undefined : position.cursor;
  const resource = useLoader<Shown<T>>(`${filtered} ${cursor}`, async () =>
    work ? work.refresh() : { ...(await read({ cursor })), gone: new Set() },
  );
  useLive(resource.reload);

  if (work) {
    const showMore = () => {
      noteInUrl({ pages: String(work.askForMore()) });
      resource.reload();
    };
    return { ...resource, showMore };
  }
  const nextCursor = resource.data?.nextCursor;
  return {
    ...resource,
    next: nextCursor && hrefWith({ ...position, cursor: nextCursor }),
    first: cursor && hrefWith({ ...position, cursor: undefined }),
  };
}
