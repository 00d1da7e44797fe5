import { escapeHidden, isTooIntricate, Text } from './text.js';

/** JSON data, whole. Strings keep their quotes, so that "40" and 40 cannot be confused. */
export function Value({ value }: { value: unknown }) {
  if (typeof value === 'string') {
    return (
      <span class="string">
        <Text>{value}</Text>
      </span>
    );
  }
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  if (entries.length === 0) return <span class="literal">{JSON.stringify(value)}</span>;
  return (
    <dl class="fields">
      {entries.map(([key, each]: [string, unknown]) => (
        <div
          key={key}
          class={typeof each === 'object' && Object.keys(each ?? {}).length > 0 ? 'nested' : ''}
        >
          <dt>{Array.isArray(value) ? `[${key}]` : <Key name={key} />}</dt>
          <dd>
            <Value value={each} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** An unusual key is quoted, so that "amount " does not pass for amount. */
function Key({ name }: { name: string }) {
  return /^[\w$-]+$/.test(name) ? <>{name}</> : <Value value={name} />;
}

export function Data({ label, value }: { label: string; value: unknown }) {
  const json = JSON.stringify(value);
  const raw = isTooIntricate(json);
  return (
    <figure class="data">
      <figcaption>
        {label}
        {raw &&
          `, as ${json.length.toLocaleString('en')} characters of JSON. Scroll to read it all.`}
      </figcaption>
      {raw ? (
        <div class="text raw" tabIndex={0}>
          {escapeHidden(json)}
        </div>
      ) : (
        <div>
          <Value value={value} />
        </div>
      )}
    </figure>
  );
}
