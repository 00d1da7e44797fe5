import type { Tone } from './badges.js';

export interface Bar {
  readonly label: string;
  readonly value: number;
  /** The value in words. */
  readonly text: string;
  /** The true value is more than this. */
  readonly isPartial?: boolean;
}

const HEIGHT = 100;
/** So that a small value does not look like none. */
const LEAST = 3;

/** A figure and its course. The page has the same numbers as a table, so this only sums them up. */
export function BarChart(props: {
  title: string;
  total: string;
  tone: Tone;
  bars: readonly Bar[];
}) {
  const { title, total, tone, bars } = props;
  const highest = bars.reduce((most, bar) => (bar.value > most.value ? bar : most));
  const peak = highest.value > 0 ? `Highest: ${highest.text} on ${highest.label}` : undefined;
  return (
    <figure class={`card padded chart ${tone}`}>
      <figcaption>
        <span>{title}</span> <strong>{total}</strong>
        <small>{peak}</small>
      </figcaption>
      <svg
        role="img"
        aria-label={`${title} by day. ${peak ?? 'No figure above zero'}.`}
        viewBox={`0 0 ${bars.length} ${HEIGHT}`}
        preserveAspectRatio="none"
      >
        {bars.map(({ label, value, text, isPartial }, index) => {
          const height = value > 0 ? Math.max(LEAST, (HEIGHT * value) / highest.value) : 0;
          const place = { x: index + 0.12, width: 0.76 };
          return (
            <g key={label}>
              <title>{`${label}: ${text}`}</title>
              <rect class={isPartial ? 'partial' : 'slot'} {...place} height={HEIGHT} />
              <rect class="bar" {...place} y={HEIGHT - height} height={height} />
            </g>
          );
        })}
      </svg>
      <p class="axis hint" aria-hidden="true">
        <span>{bars[0]?.label}</span>
        <span>{bars.at(-1)?.label}</span>
      </p>
    </figure>
  );
}
