import type { CatalogueLimit, CatalogueRule, CatalogueTool, LimitUse } from '#core';
import {
  describeAmount,
  describeSafeguards,
  describeForecast,
  describeLimit,
  describeRule,
  describeSpan,
  WHILE_PAUSED,
} from '../../../core/src/api/describe-tool.js';
import { words } from '../data/format.js';
import { Badge, RiskBadge, type Tone } from './badges.js';
import { Fact, Notice, Time } from './page.js';
import { Prose, Text } from './text.js';
import { Data } from './value.js';

export const authorityOf = ({ authority }: Pick<CatalogueTool, 'authority'>) =>
  authority ? authority.join(', ') || 'Any argument is harmless' : 'Not declared';

function toneOf({ decision, dependsOn }: CatalogueTool): Tone {
  if (decision === 'DENY') return 'bad';
  if (dependsOn.length > 0) return 'accent';
  return decision === 'ALLOW' ? 'good' : 'warn';
}

const MODES = {
  AUTO: 'Only if policy asks',
  CONFIRM: 'The requester confirms',
  HUMAN_REQUIRED: 'Every call',
  HUMAN_REQUIRED_WITH_TIMEOUT: 'Every call, with expiry',
};

interface Props {
  tool: CatalogueTool;
  pausedSince: string | undefined;
  use: readonly LimitUse[];
  /** Whose use that is, for each way of counting. */
  subjects: Record<CatalogueLimit['per'], string | undefined>;
}

export function ToolCard({ tool, pausedSince, use, subjects }: Props) {
  const { name, security, rules, limits } = tool;
  const { title, text } = describeForecast(tool);
  return (
    <article class="card padded" aria-label={name}>
      <header>
        <div class="card-heading">
          <h2>
            <code>{name}</code>
          </h2>
          <p class="call-source">
            <RiskBadge risk={security?.risk} />
            {pausedSince ? (
              <Badge tone="warn">Paused</Badge>
            ) : (
              <Badge tone={toneOf(tool)}>{title}</Badge>
            )}
          </p>
        </div>
        <p class="description">
          <Prose>{tool.description}</Prose>
        </p>
      </header>
      {pausedSince && (
        <Notice tone="warn">
          <strong>
            Paused since <Time at={pausedSince} />.
          </strong>{' '}
          {WHILE_PAUSED} What follows holds once the pause is lifted.
        </Notice>
      )}
      <div class={`forecast ${toneOf(tool)}`}>
        <p>{text}</p>
        {describeSafeguards(tool).map((safeguard) => (
          <p key={safeguard} class="hint">
            {safeguard}
          </p>
        ))}
      </div>
      {tool.decision !== 'DENY' && <Terms tool={tool} />}
      {rules.length > 0 && <Rules title="Rules" rules={rules} />}
      {limits.length > 0 && (
        <section class="terms">
          <h3>Limits</h3>
          <ul>
            {limits.map((limit) => (
              <Limit
                key={limit.name}
                limit={limit}
                used={use.find((each) => each.limit === limit.name)?.used}
                subject={subjects[limit.per]}
              />
            ))}
          </ul>
        </section>
      )}
      <details>
        <summary>Details and input schema</summary>
        <Details tool={tool} />
        <Data label="JSON Schema" value={tool.inputSchema} />
      </details>
    </article>
  );
}

function Terms({ tool }: { tool: CatalogueTool }) {
  const { security, approval, decision, dependsOn, untraced } = tool;
  const isRequired = decision === 'REQUIRE_APPROVAL';
  return (
    <dl class="facts">
      <Fact label="Permission">{security?.permission ?? 'None'}</Fact>
      <Fact label="Approval mode">{MODES[security?.approval ?? 'AUTO']}</Fact>
      {(isRequired || dependsOn.length > 0 || untraced === 'approve') && (
        <>
          <Fact label={isRequired && dependsOn.length === 0 ? 'Approvers' : 'Usual approvers'}>
            {approval.permissions.join(' and ')}
          </Fact>
          <Fact label="Quorum">{approval.quorum}</Fact>
          <Fact label="Expiry">
            {approval.timeoutMs === null
              ? `None${dependsOn.length > 0 ? ', unless policy sets one' : ''}`
              : describeSpan(approval.timeoutMs)}
          </Fact>
        </>
      )}
    </dl>
  );
}

function Details({ tool }: { tool: CatalogueTool }) {
  const { security, trust } = tool;
  return (
    <dl class="facts">
      <Fact label="Side effects">{words(tool.sideEffectLevel)}</Fact>
      <Fact label="Idempotent">{tool.idempotent ? 'Yes' : 'No'}</Fact>
      {tool.repeats === 'allow' && !tool.hasEffectKey && <Fact label="A repeat">Runs again</Fact>}
      <Fact label="Results">
        {typeof trust === 'string'
          ? words(trust)
          : `Trusted fields: ${trust.trusted.join(', ') || 'none'}`}
      </Fact>
      {(tool.authority ?? tool.untraced) && <Fact label="Authority">{authorityOf(tool)}</Fact>}
      <Fact label="Timeout">{describeSpan(tool.timeoutMs)}</Fact>
      {security && (
        <Fact label="Managed network">
          {security.managedNetworkEgress === 'ALLOWLIST_ONLY'
            ? security.allowedHosts.join(', ')
            : words(security.managedNetworkEgress)}
        </Fact>
      )}
    </dl>
  );
}

export function Rules({ title, rules }: { title: string; rules: readonly CatalogueRule[] }) {
  return (
    <section class="terms">
      <h3>{title}</h3>
      <ul>
        {rules.map((rule, index) => (
          <li key={index}>
            <strong>{rule.name}</strong>
            <p>
              {rule.description && <Prose>{rule.description}</Prose>}{' '}
              <span class="hint">{describeRule(rule)}</span>
            </p>
          </li>
        ))}
      </ul>
    </section>
  );
}

function Limit(props: { limit: CatalogueLimit; used?: number; subject?: string }) {
  const { limit, used, subject } = props;
  const { name, max } = limit;
  return (
    <li>
      <strong>{name}</strong>
      <div>
        <p>{describeLimit(limit)}</p>
        {used !== undefined && (
          <p class="use">
            {max !== null && max > 0 && (
              <progress aria-label={`Use of ${name}`} max={max} value={used} />
            )}
            <span>
              {describeAmount(used, limit)} used
              {subject && (
                <>
                  {' by '}
                  <Text>{subject}</Text>
                </>
              )}
            </span>
          </p>
        )}
      </div>
    </li>
  );
}
