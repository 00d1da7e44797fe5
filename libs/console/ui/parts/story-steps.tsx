import type { StoryStep } from '#core';
import { dateTime, duration, timeOfDay } from '../data/format.js';
import { hrefOf } from '../data/router.js';
import { Icon, type IconName } from './icon.js';
import { Prose, Text } from './text.js';
import { Value } from './value.js';

const ICONS: Record<StoryStep['kind'], IconName> = {
  model: 'model',
  decision: 'shield',
  person: 'person',
  tool: 'tool',
  run: 'flag',
};

/** `since` is when the run started. A step on another day says which. */
export function Steps({ steps, since }: { steps: readonly StoryStep[]; since: string }) {
  return (
    <ol class="timeline">
      {steps.map((step) => (
        <li>
          <span class={`disc ${step.tone}`}>
            <Icon name={ICONS[step.kind]} />
          </span>
          <Step step={step} />
          <time dateTime={step.time} title={dateTime(step.time)}>
            {timeOfDay(step.time, since)}
          </time>
        </li>
      ))}
    </ol>
  );
}

function Step({ step }: { step: StoryStep }) {
  const { title, subject, actorId, reason, durationMs, otherRunId, words, changes } = step;
  const took = durationMs === undefined ? [] : [`took ${duration(durationMs)}`];
  const details = [...took, ...step.details].join(' · ');
  return (
    <div>
      <strong>{title}</strong>{' '}
      {subject && (
        <code>
          <Text>{subject}</Text>
        </code>
      )}{' '}
      {actorId && <Text>{`by ${actorId}`}</Text>}
      {words?.map((text) => (
        <blockquote>
          <Prose>{text}</Prose>
        </blockquote>
      ))}
      {changes?.map(({ path, from, to }) => (
        <p class="step-change">
          <Text>{path}</Text>:{' '}
          {from !== undefined && (
            <>
              <Value value={from} /> →{' '}
            </>
          )}
          <Value value={to} />
        </p>
      ))}
      <p class="hint">
        <Text>{[reason, details].filter(Boolean).join(' ')}</Text>{' '}
        {otherRunId && <a href={hrefOf(`runs/${otherRunId}`)}>See that run</a>}
      </p>
    </div>
  );
}
