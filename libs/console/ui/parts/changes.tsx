import { useId } from 'preact/hooks';
import type { Approval, Json } from '#core';
import { Notice } from './page.js';
import { Text } from './text.js';
import { Value } from './value.js';

/** What the approver has typed, by place. A field that they have not touched is absent. */
export type Typed = ReadonlyMap<string, string>;
type Values = NonNullable<Approval['editable']>;

/** A model chooses how long a list is, and could freeze the page with a field for each item. */
const MAX_FIELDS = 100;
const NUMBER = /^-?\d+(\.\d+)?$/;

const textOf = (value: Json) =>
  typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value);

/** A value keeps its type. One that was left out is JSON if it reads as that, and otherwise text. */
function parse(text: string, was: Json): { value: Json } | { problem: string } {
  if (typeof was === 'string') return { value: text };
  if (typeof was === 'number') {
    return NUMBER.test(text.trim())
      ? { value: Number(text) }
      : { problem: 'Write a number, such as 1250 or 12.5.' };
  }
  try {
    return { value: JSON.parse(text) };
  } catch {
    return was === null ? { value: text } : { problem: 'Write it as JSON.' };
  }
}

/** The values that differ from the call's, and what is wrong with those that cannot be read. */
export function readChanges(editable: Values, typed: Typed) {
  const changes = new Map<string, Json>();
  const problems = new Map<string, string>();
  for (const [place, was] of Object.entries(editable)) {
    const text = typed.get(place);
    if (text === undefined || text === textOf(was)) continue;
    const parsed = parse(text, was);
    if ('problem' in parsed) problems.set(place, parsed.problem);
    else if (parsed.value !== was) changes.set(place, parsed.value);
  }
  return { changes, problems };
}

export function ChangeFields({
  editable,
  typed,
  onType,
}: {
  editable: Values;
  typed: Typed;
  onType: (typed: Typed) => void;
}) {
  const id = useId();
  const entries = Object.entries(editable);
  if (entries.length > MAX_FIELDS)
    return <p class="hint">This call has too many editable values to change them here.</p>;
  const { changes, problems } = readChanges(editable, typed);
  return (
    <>
      {entries.map(([place, was], position) => {
        const field = {
          value: typed.get(place) ?? textOf(was),
          'aria-invalid': problems.has(place),
          'aria-describedby': `${id}-${position}`,
          onInput: ({ currentTarget }: { currentTarget: { value: string } }) =>
            onType(new Map(typed).set(place, currentTarget.value)),
        };
        return (
          <div class="change" key={place}>
            <label>
              <code>{place}</code>
              {typeof was === 'boolean' ? (
                <select {...field}>
                  <option>true</option>
                  <option>false</option>
                </select>
              ) : textOf(was).includes('\n') ? (
                <textarea rows={3} {...field} />
              ) : (
                <input autocomplete="off" spellcheck={false} {...field} />
              )}
            </label>
            <div class="hint" id={field['aria-describedby']} aria-live="polite">
              {problems.get(place) ??
                (changes.has(place) && <FromTo from={was} to={changes.get(place)} />)}
            </div>
          </div>
        );
      })}
    </>
  );
}

function FromTo({ from, to }: { from: Json | undefined; to: Json | undefined }) {
  return (
    <>
      from <Value value={from} /> to <Value value={to} />
    </>
  );
}

/** How the call differs from what the model asked for. */
export function Changed({ changed }: { changed: NonNullable<Approval['changed']> }) {
  return (
    <Notice tone="warn">
      <strong>
        Last changed by <Text>{changed.approverId}</Text>.
      </strong>
      {Object.entries(changed.values).map(([place, value]) => (
        <div key={place}>
          <code>{place}</code> <FromTo from={changed.proposed[place]} to={value} />
        </div>
      ))}
    </Notice>
  );
}
