import { useId } from 'preact/hooks';
import type { Json, RunStory, StoryCall } from '#core';
import { NO_SUCH_TOOL, OUTCOMES } from '../data/call-outcomes.js';
import { Badge } from './badges.js';
import { Disclose } from './disclose.js';
import { Notice } from './page.js';
import { Steps } from './story-steps.js';
import { isTooIntricate, Prose, Text } from './text.js';
import { Data } from './value.js';

const HIDDEN: Record<NonNullable<StoryCall['hidden']>, string> = {
  redacted: 'A rule redacted the result. This is what the model got.',
  withheld: 'Policy kept the result from the model, so it is not shown here either.',
  unchecked: 'Policy has not checked the result, so it is not shown.',
  late: 'This is what the model was told. The real result came later, and is not shown.',
};

/** Text as it was written to be read, and anything else as data. */
export function Said({ label, value }: { label: string; value: Json }) {
  if (typeof value !== 'string' || isTooIntricate(value))
    return <Data label={label} value={value} />;
  return (
    <figure class="data said">
      <figcaption>{label}</figcaption>
      <div>
        <Prose>{value}</Prose>
      </div>
    </figure>
  );
}

/** One call: what it was given, what was decided and by whom, and what came of it. */
export function CallStory({ call, run }: { call: StoryCall; run: RunStory }) {
  const titleId = useId();
  const [label, tone] = OUTCOMES[call.outcome];
  const hasRun = call.outcome === 'done' || call.outcome === 'failed';
  const steps = run.timeline
    .filter((step) => step.call === call.call && !step.routine)
    .map((step) => ({ ...step, subject: undefined }));
  return (
    <section class="card padded" aria-labelledby={titleId}>
      <header class="card-heading">
        <h2 id={titleId}>
          Call {call.call + 1}:{' '}
          <code>
            <Text>{call.toolName ?? call.calledAs ?? NO_SUCH_TOOL}</Text>
          </code>
        </h2>
        <Badge tone={tone}>{label}</Badge>
      </header>
      <div class="call-story">
        {run.content && (
          <div>
            {call.arguments === undefined ? (
              <Notice tone="plain">The arguments were not kept.</Notice>
            ) : (
              <Data label="Arguments from the model" value={call.arguments} />
            )}
            {call.input !== undefined && <Data label="Input for the tool" value={call.input} />}
            {call.result !== undefined && (
              <Said label={hasRun ? 'Result' : 'What the model was told'} value={call.result} />
            )}
            {call.hidden && <Notice tone="plain">{HIDDEN[call.hidden]}</Notice>}
          </div>
        )}
        {steps.length > 0 && <Steps steps={steps} since={run.createdAt} />}
      </div>
      <Disclose run={run} call={call.call} />
    </section>
  );
}
