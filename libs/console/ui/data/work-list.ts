import type { Page } from '#core';

export interface Shown<T> extends Page<T> {
  /** Those of `items` that the server no longer lists. */
  readonly gone: ReadonlySet<T>;
}

const PAGE = 50;
const LARGEST_PAGE = 200;
/** A link cannot make the page read without end. */
const MOST_PAGES_AT_FIRST = 20;

/** Everything in a paged route from its start to a cursor, in the order in which it was first seen. */
export class WorkList<T> {
  private readonly seen = new Map<string, T>();
  private listed = 0;
  /** Where what is shown ends. There is none before the first page, or after the last. */
  private end?: string;
  private pagesRead = 0;
  private pagesWanted: number;

  constructor(
    private readonly read: (page: { cursor?: string; limit: string }) => Promise<Page<T>>,
    private readonly idOf: (item: T) => string,
    pages: number,
  ) {
    this.pagesWanted = pages > 1 ? Math.min(Math.floor(pages), MOST_PAGES_AT_FIRST) : 1;
  }

  /** Takes effect at the next refresh. Gives the number of pages that will then be shown. */
  askForMore(): number {
    return (this.pagesWanted = Math.max(this.pagesWanted, this.pagesRead + 1));
  }

  async refresh(): Promise<Shown<T>> {
    const current = this.pagesRead > 0 ? await this.readAgain() : [];
    // As work gets done, more moves up by itself.
    const wantsMore = () => this.pagesRead < this.pagesWanted || current.length < PAGE / 2;
    while (this.pagesRead === 0 || (this.end && wantsMore())) {
      const page = await this.read({ cursor: this.end, limit: String(PAGE) });
      current.push(...page.items);
      this.end = page.nextCursor;
      this.pagesRead++;
    }

    this.listed = current.length;
    for (const item of current) this.seen.set(this.idOf(item), item);
    const items = [...this.seen.values()];
    const listed = new Set(current);
    const gone = new Set(items.filter((item) => !listed.has(item)));
    return { items, gone, nextCursor: this.end };
  }

  /**
   * Items come and go anywhere, and a cursor says nothing of order. So this looks at what now
   * follows `end`, and reads from the start until it meets that.
   */
  private async readAgain(): Promise<T[]> {
    const after = this.end ? await this.read({ cursor: this.end, limit: '3' }) : undefined;
    const beyond = new Set(after?.items.map(this.idOf));
    const limit = String(Math.min(LARGEST_PAGE, Math.max(PAGE, this.listed + 5)));
    const found: T[] = [];
    let cursor: string | undefined;
    do {
      const page = await this.read({ cursor, limit });
      for (const item of page.items) {
        if (beyond.has(this.idOf(item))) return found;
        found.push(item);
      }
      cursor = page.nextCursor;
    } while (cursor);
    this.end = undefined;
    return found;
  }
}
