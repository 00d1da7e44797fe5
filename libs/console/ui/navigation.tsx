import { useState } from 'preact/hooks';
import type { Page } from '#core';
import { withQuery } from './data/api.js';
import { useLive, useResource } from './data/hooks.js';
import { hrefOf } from './data/router.js';
import { Icon } from './parts/icon.js';
import type { Section } from './sections.js';

/** What the bar at the foot of a phone has room for, "More" included. */
const PLACES = 5;

export function Navigation({
  sections,
  current,
}: {
  sections: readonly Section[];
  current: Section;
}) {
  const [expanded, setExpanded] = useState(false);
  const folded = sections.length > PLACES ? sections.slice(PLACES - 1) : [];
  return (
    <nav aria-label="Console" class={folded.length > 0 ? 'folding' : ''}>
      {sections.map((section) => (
        <a
          key={section.path}
          href={hrefOf(section.path)}
          class={folded.includes(section) && !expanded ? 'folded' : ''}
          aria-current={section === current ? 'page' : undefined}
          onClick={() => setExpanded(false)}
        >
          <Icon name={section.icon} />
          {section.label}
          {section.backlog && <Backlog path={section.backlog} />}
        </a>
      ))}
      {folded.length > 0 && (
        <button
          aria-expanded={expanded}
          class={folded.includes(current) && !expanded ? 'current' : ''}
          onClick={() => setExpanded(!expanded)}
        >
          <Icon name={expanded ? 'cross' : 'more'} />
          More
        </button>
      )}
    </nav>
  );
}

function Backlog({ path }: { path: string }) {
  const { data, reload } = useResource<Page<unknown>>(withQuery(path, { limit: '20' }));
  useLive(reload);
  if (!data?.items.length) return null;
  return (
    <span class="backlog">
      {data.items.length}
      {data.nextCursor && '+'}
    </span>
  );
}
