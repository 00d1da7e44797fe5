import type { Catalogue, CatalogueTool } from '#core';
import { count, duration, words } from '../data/format.js';
import { useResource } from '../data/hooks.js';
import { Badge, RiskBadge } from '../parts/badges.js';
import { Empty, Fact, Heading, Loaded, Notice } from '../parts/page.js';
import { Text } from '../parts/text.js';
import { Data } from '../parts/value.js';

const DECISIONS = {
  ALLOW: ['Allowed', 'good'],
  REQUIRE_CONFIRMATION: ['Needs confirmation', 'warn'],
  REQUIRE_APPROVAL: ['Needs approval', 'warn'],
  DENY: ['Denied', 'bad'],
  CUSTOM: ['Custom policy', 'accent'],
} as const;

const authorityOf = ({ authority }: Pick<CatalogueTool, 'authority'>) =>
  authority ? authority.join(', ') || 'Any argument is harmless' : 'Not declared';

export function Tools() {
  const resource = useResource<Catalogue>('catalogue');
  return (
    <>
      <Heading
        title="Tools"
        lead="What a model can be offered, and what the policy makes of each tool."
      />
      <Loaded resource={resource}>
        {({ tools, operations, policyVersion }) => (
          <>
            {tools.length === 0 && (
              <Empty icon="tool" title="No tools">
                Put @AiTool on a provider’s method to declare one.
              </Empty>
            )}
            {tools.map((tool) => (
              <ToolCard key={tool.name} tool={tool} />
            ))}
            {operations.length > 0 && <h2 class="section">Operations</h2>}
            {operations.map(({ name, models, tools: listed, maxSteps, ...reach }) => (
              <article class="card padded" key={name} aria-label={name}>
                <h3>{name}</h3>
                <dl class="facts">
                  <Fact label="Model">
                    {models.map(({ provider, model }) => `${model} (${provider})`).join(', then ')}
                  </Fact>
                  <Fact label="Tools">{listed.join(', ') || 'None'}</Fact>
                  <Fact label="Most steps">{maxSteps}</Fact>
                  <Fact label="Untrusted sources">
                    {reach.untrustedSources.join(', ') || 'No tool'}
                  </Fact>
                  <Fact label="Can reach unattended">
                    {reach.unattended
                      .map((tool) => `${tool.name} (authority: ${authorityOf(tool)})`)
                      .join(', ') || 'No write'}
                  </Fact>
                </dl>
              </article>
            ))}
            <p class="hint">
              Policy version <code>{policyVersion}</code>
            </p>
          </>
        )}
      </Loaded>
    </>
  );
}

function ToolCard({ tool }: { tool: CatalogueTool }) {
  const { name, security, rules, trust } = tool;
  const [decision, tone] = DECISIONS[tool.decision];
  const confirmsFirst =
    security?.approval === 'CONFIRM' && ['REQUIRE_APPROVAL', 'CUSTOM'].includes(tool.decision);
  // A rule can only tighten, so a denial is final and anything else is not.
  const ruled = rules > 0 && tool.decision !== 'DENY';
  return (
    <article class="card padded" aria-label={name}>
      <header>
        <div class="card-heading">
          <h2>
            <code>{name}</code>
          </h2>
          <p class="call-source">
            <RiskBadge risk={security?.risk} />
            {confirmsFirst && <Badge tone="warn">Needs confirmation</Badge>}
            <Badge tone={ruled ? 'accent' : tone}>
              {decision}
              {ruled && `, subject to ${count(rules, 'rule')}`}
              {tool.reasonCode && `: ${tool.reasonCode}`}
            </Badge>
          </p>
        </div>
        <p class="description">
          <Text>{tool.description}</Text>
        </p>
      </header>
      <dl class="facts">
        <Fact label="Permission">{security?.permission ?? 'None'}</Fact>
        <Fact label="Side effects">{words(tool.sideEffectLevel)}</Fact>
        <Fact label="Idempotent">{tool.idempotent ? 'Yes' : 'No'}</Fact>
        {tool.repeats && (
          <Fact label="A repeat">
            {tool.hasEffectKey
              ? 'Gets the first result'
              : tool.repeats === 'ask'
                ? 'Needs confirmation'
                : 'Runs again'}
          </Fact>
        )}
        <Fact label="Results">
          {typeof trust === 'string'
            ? words(trust)
            : `Trusted fields: ${trust.trusted.join(', ') || 'none'}`}
        </Fact>
        {(tool.authority ?? tool.untraced) && <Fact label="Authority">{authorityOf(tool)}</Fact>}
        <Fact label="Timeout">{duration(tool.timeoutMs)}</Fact>
        {security && (
          <Fact label="Managed network">
            {security.managedNetworkEgress === 'ALLOWLIST_ONLY'
              ? security.allowedHosts.join(', ')
              : words(security.managedNetworkEgress)}
          </Fact>
        )}
      </dl>
      {tool.limits.map(({ name: limit, max, per, windowMs, beyond }) => (
        <Notice tone="plain" key={limit}>
          Limit <strong>{limit}</strong>:{' '}
          {max?.toLocaleString('en') ?? 'an amount that depends on the caller,'} per {per} in{' '}
          {duration(windowMs)}. Beyond it, a call{' '}
          {beyond === 'deny' ? 'is denied' : 'needs approval'}.
        </Notice>
      ))}
      <details>
        <summary>Input schema</summary>
        <Data label="JSON Schema" value={tool.inputSchema} />
      </details>
    </article>
  );
}
