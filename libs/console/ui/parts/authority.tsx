import type { Approval, AuthorityValue } from '#core';
import { describeOrigin } from '../../../core/src/api/describe-origin.js';
import { Badge } from './badges.js';
import { Prose, Text } from './text.js';

/** The message that started the run. */
export function Request({ text }: { text: string }) {
  return (
    <figure class="data request">
      <figcaption>The request</figcaption>
      <div tabIndex={0}>
        <Prose>{text}</Prose>
      </div>
    </figure>
  );
}

/** Where each value that chooses the call's target came from. */
export function Authority({ approval: { authority = [], workflowRunId } }: { approval: Approval }) {
  if (authority.length === 0) return null;
  return (
    <figure class="data">
      <figcaption>Where the values came from</figcaption>
      <ul class="origins">
        {authority.map((each, index) => (
          <li key={index} class={each.traced ? '' : 'untraced'}>
            <p class="origin-value">
              <code>
                <Text>{each.path || '(a field name)'}</Text>
              </code>
              <code class="string">
                <Text>{each.value}</Text>
              </code>
              <Badge tone={each.traced ? 'good' : 'bad'}>
                {each.traced ? 'Trusted source' : 'No trusted source'}
              </Badge>
            </p>
            <p>
              <Text>{describeOrigin(each, workflowRunId)}</Text>
            </p>
            {each.origin.passage && <Passage {...each.origin.passage} />}
          </li>
        ))}
      </ul>
    </figure>
  );
}

function Passage({ before, value, after }: NonNullable<AuthorityValue['origin']['passage']>) {
  return (
    <blockquote>
      <Text>{before}</Text>
      <mark class="found">
        <Text>{value}</Text>
      </mark>
      <Text>{after}</Text>
    </blockquote>
  );
}
