import { useContext, useLayoutEffect, useState } from 'preact/hooks';
import type { Catalogue } from '#core';
import { get } from '../data/api.js';
import { useLoader } from '../data/hooks.js';
import { hrefOf, setFilters, type Query } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { STATUSES } from './badges.js';

const NAMES = ['requester', 'tool', 'operation', 'status', 'from', 'to', 'id'] as const;

export const hasFilters = (query: Query) => NAMES.some((name) => query[name]);

/** What is typed takes effect on Enter or Search, so that each search is one step for Back. */
export function RunFilters({ query }: { query: Query }) {
  const applied = Object.fromEntries(NAMES.map((name) => [name, query[name] ?? '']));
  const [typed, setTyped] = useState(applied);
  useLayoutEffect(() => setTyped(applied), [JSON.stringify(applied)]);
  const mayList = useContext(Viewer).areas.includes('catalogue');
  const catalogue = useLoader('names', async () =>
    mayList ? get<Catalogue>('catalogue') : undefined,
  ).data;

  const search = (values: typeof typed) =>
    setFilters(Object.fromEntries(NAMES.map((name) => [name, values[name]?.trim()])));
  const field = (name: (typeof NAMES)[number]) => ({
    value: typed[name],
    autocomplete: 'off',
    autocapitalize: 'none' as const,
    spellcheck: false,
    onInput: ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }) =>
      setTyped((before) => ({ ...before, [name]: value })),
  });
  return (
    <form
      class="card padded run-filters"
      role="search"
      onSubmit={(event) => (event.preventDefault(), search(typed))}
    >
      <label>
        Requester
        <input {...field('requester')} placeholder="Anyone" />
      </label>
      <label>
        Tool
        <input {...field('tool')} placeholder="Any" list="tool-names" />
      </label>
      <label>
        Operation
        <input {...field('operation')} placeholder="Any" list="operation-names" />
      </label>
      <label>
        Status
        <select
          value={typed.status}
          onChange={(event) => search({ ...typed, status: event.currentTarget.value })}
        >
          <option value="">Any</option>
          {Object.entries(STATUSES).map(([value, [label]]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <label>
        First day
        <input {...field('from')} type="date" max={typed.to || undefined} />
      </label>
      <label>
        Last day
        <input {...field('to')} type="date" />
      </label>
      <label>
        Id
        <input
          {...field('id')}
          placeholder="Any"
          title="The id of a run or an approval, or a write’s idempotency key"
        />
      </label>
      <div class="toolbar">
        <button class="primary">Search</button>
        {hasFilters(query) && <a href={hrefOf('runs')}>Clear</a>}
      </div>
      <Names id="tool-names" of={catalogue?.tools} />
      <Names id="operation-names" of={catalogue?.operations} />
    </form>
  );
}

function Names({ id, of = [] }: { id: string; of?: readonly { name: string }[] }) {
  return (
    <datalist id={id}>
      {of.map(({ name }) => (
        <option key={name} value={name} />
      ))}
    </datalist>
  );
}
