import type { ComponentChildren } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { dateTime, fromNow } from '../data/format.js';
import { useNow, type List, type Resource } from '../data/hooks.js';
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
  children: (items: T[]) => ComponentChildren;
}) {
  return (
    <Loaded resource={list}>
      {({ items, nextCursor }) => (
        <>
          {items.length > 0 ? children(items) : !nextCursor && empty}
          {nextCursor && (
            <button class="more" onClick={list.loadMore}>
              Show more
            </button>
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

export function Time({ at }: { at: string }) {
  useNow(20_000);
  return (
    <time dateTime={at} title={dateTime(at)}>
      {fromNow(at, Date.now())}
    </time>
  );
}
