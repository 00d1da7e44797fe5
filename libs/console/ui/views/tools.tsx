import { useContext } from 'preact/hooks';
import type { Catalogue, LimitUse } from '#core';
import type { ConsoleCatalogue } from '../../src/api-types.js';
import { get, withQuery } from '../data/api.js';
import { useLive, useLoader, useResource } from '../data/hooks.js';
import { setFilters, useRoute } from '../data/router.js';
import { Viewer } from '../data/viewer.js';
import { Empty, Fact, Heading, Loaded, Problem } from '../parts/page.js';
import { authorityOf, Rules, ToolCard } from '../parts/tool-card.js';

export function Tools() {
  const resource = useResource<ConsoleCatalogue>('catalogue');
  useLive(resource.reload, 10_000);
  return (
    <>
      <Heading
        title="Tools"
        lead="What happens when a model calls each tool for someone who holds its permission."
      />
      <Loaded resource={resource}>
        {({ tools, paused, operations, rules, policyVersion }) => (
          <>
            <ToolCards tools={tools} paused={paused} />
            {rules.length > 0 && (
              <section class="card padded" aria-label="Rules on every run">
                <Rules title="Rules on every run" rules={rules} />
              </section>
            )}
            {operations.length > 0 && <h2 class="section">Operations</h2>}
            {operations.map((operation) => (
              <OperationCard key={operation.name} {...operation} />
            ))}
            <p class="hint">
              A tool’s own guards and pipes are not shown, and can refuse a call too. Policy version{' '}
              <code>{policyVersion}</code>
            </p>
          </>
        )}
      </Loaded>
    </>
  );
}

function ToolCards({ tools, paused }: Pick<ConsoleCatalogue, 'tools' | 'paused'>) {
  const { principalId, key } = useRoute().query;
  const kinds = new Set(tools.flatMap(({ limits }) => limits.map(({ per }) => per)));
  const seesUse = useContext(Viewer).areas.includes('usage') && kinds.size > 0;
  const path = withQuery('limits', { principalId, key });
  const use = useLoader(`${seesUse} ${path}`, async () =>
    seesUse ? (await get<{ items: LimitUse[] }>(path)).items : [],
  );
  useLive(use.reload, 10_000);

  function lookUp(event: Event) {
    event.preventDefault();
    const typed = new FormData(event.currentTarget as HTMLFormElement);
    setFilters(Object.fromEntries(typed) as Record<string, string>);
  }
  return (
    <>
      {tools.length === 0 && (
        <Empty icon="tool" title="No tools">
          Put @AiTool on a provider’s method to declare one.
        </Empty>
      )}
      {seesUse && (kinds.has('principal') || kinds.has('key')) && (
        <form class="look-up" key={path} onSubmit={lookUp}>
          {kinds.has('principal') && (
            <label>
              Limits of a requester
              <input name="principalId" placeholder="Their id" defaultValue={principalId} />
            </label>
          )}
          {kinds.has('key') && (
            <label>
              Limits of a key
              <input name="key" placeholder="Such as an order id" defaultValue={key} />
            </label>
          )}
          <button>Show use</button>
        </form>
      )}
      <Problem error={use.error} retry={use.reload} />
      {tools.map((tool) => (
        <ToolCard
          key={tool.name}
          tool={tool}
          pausedSince={paused.find(({ toolName }) => toolName === tool.name)?.since}
          use={use.data?.filter(({ toolName }) => toolName === tool.name) ?? []}
          subjects={{ tenant: undefined, principal: principalId, key }}
        />
      ))}
    </>
  );
}

function OperationCard(operation: Catalogue['operations'][number]) {
  const { name, models, tools, maxSteps, untrustedSources, unattended } = operation;
  return (
    <article class="card padded" aria-label={name}>
      <h3>{name}</h3>
      <dl class="facts">
        <Fact label="Model">
          {models.map(({ provider, model }) => `${model} (${provider})`).join(', then ')}
        </Fact>
        <Fact label="Tools">{tools.join(', ') || 'None'}</Fact>
        <Fact label="Most steps">{maxSteps}</Fact>
        <Fact label="Untrusted sources">{untrustedSources.join(', ') || 'No tool'}</Fact>
        <Fact label="Can reach unattended">
          {unattended.map((tool) => `${tool.name} (authority: ${authorityOf(tool)})`).join(', ') ||
            'No write'}
        </Fact>
      </dl>
    </article>
  );
}
