import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { dateTime, fromNow, shortDateTime } from '../data/format.js';
import { useNow, type Resource } from '../data/hooks.js';
import type { List } from '../data/list.js';
import type { Tone } from './badges.js';
import { Icon, type IconName } from './icon.js';

interface Parent {
  children?: ComponentChildren;
}

/** Takes the focus when it appears, so that keyboards and screen readers follow the change. */
export function useFocus<T extends HTMLElement>(wanted = true) {
  const element = useRef<T>(null);
  useEffect(() => {
    if (wanted) element.current?.focus({ preventScroll: true });
  }, [wanted]);
  return element;
}

export function Heading({
  title,
  lead,
  children,
}: Parent & { title: string; lead: ComponentChildren }) {
  useEffect(() => void (document.title = `${title} · Toolgate`), [title]);
  return (
    <header class="heading">
      <div>
        <h1 tabIndex={-1} ref={useFocus<HTMLHeadingElement>()}>
          {title}
        </h1>
        <p>{lead}</p>
      </div>
      {children}
    </header>
  );
}

export function Notice({ tone, children }: Parent & { tone: Tone }) {
  return (
    <p class={`notice ${tone}`}>
      <Icon name={tone === 'plain' ? 'info' : 'warning'} />
      <span>{children}</span>
    </p>
  );
}

export function Problem({ error, retry }: { error: Error | undefined; retry?: () => void }) {
  return error ? (
    <div class="notice bad" role="alert">
      <Icon name="warning" />
      <span>{error.message}</span>
      {retry && (
        <button class="link" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  ) : null;
}

export function Empty({ icon, title, children }: Parent & { icon: IconName; title: string }) {
  return (
    <div class="card empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** Shows a resource once it is there, and keeps showing it if a later load fails. */
export function Loaded<T>({
  resource,
  children,
}: {
  resource: Resource<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, reload } = resource;
  return (
    <>
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <div class="card loading" role="status" aria-label="Loading">
          <span />
          <span />
          <span />
        </div>
      )}
      <Problem error={error} retry={reload} />
    </>
  );
}

export function Paged<T>({
  list,
  empty,
  children,
}: {
  list: List<T>;
  empty: ComponentChildren;
  children: (items: readonly T[], gone: ReadonlySet<T>) => ComponentChildren;
}) {
  return (
    <Loaded resource={list}>
      {({ items, gone, nextCursor }) => (
        <>
          {items.length > 0 ? children(items, gone) : !nextCursor && empty}
          {nextCursor && list.showMore && (
            <button class="more" onClick={list.showMore}>
              Show more
            </button>
          )}
          {(list.first ?? list.next) && (
            <p class="pages">
              {list.first && <a href={list.first}>First page</a>}
              {list.next && <a href={list.next}>Next page</a>}
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}

export function Fact({ label, children }: Parent & { label: string }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** The date and time in the viewer's zone. `relative` adds how long ago or how soon that is. */
export function Time({ at, relative = false }: { at: string; relative?: boolean }) {
  return (
    <time dateTime={at} title={dateTime(at)}>
      {shortDateTime(at)}
      {relative && <FromNow at={at} />}
    </time>
  );
}

function FromNow({ at }: { at: string }) {
  useNow(20_000);
  return <span class="from-now"> ({fromNow(at, Date.now())})</span>;
}
