import type { ComponentType } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Page } from '#core';
import type { ConsoleArea, ConsoleViewer } from '../src/api-types.js';
import { ApiError, token, usesBearerToken } from './data/api.js';
import { useApiEvent, useInterval, useResource, useRoute } from './data/hooks.js';
import { Viewer } from './data/viewer.js';
import { Brand } from './parts/brand.js';
import { Icon, type IconName } from './parts/icon.js';
import { Loaded } from './parts/page.js';
import { Text } from './parts/text.js';
import { Evidence } from './views/evidence.js';
import { Inbox, OneApproval } from './views/inbox.js';
import { Run } from './views/run.js';
import { Runs } from './views/runs.js';
import { SignIn } from './views/sign-in.js';
import { Tools } from './views/tools.js';
import { UnknownOutcomes } from './views/unknown-outcomes.js';

interface Section {
  readonly path: string;
  readonly label: string;
  readonly icon: IconName;
  readonly View: ComponentType;
  readonly Item?: ComponentType<{ id: string }>;
  /** Without one, the section is a list of work for the viewer, and its length is shown. */
  readonly area?: ConsoleArea;
}

const SECTIONS: readonly Section[] = [
  { path: 'approvals', label: 'Inbox', icon: 'inbox', View: Inbox, Item: OneApproval },
  { path: 'unknown-outcomes', label: 'Unknown', icon: 'question', View: UnknownOutcomes },
  { path: 'runs', label: 'Runs', icon: 'runs', View: Runs, Item: Run, area: 'runs' },
  { path: 'tools', label: 'Tools', icon: 'tool', View: Tools, area: 'catalogue' },
  { path: 'evidence', label: 'Evidence', icon: 'download', View: Evidence, area: 'evidence' },
];

export function App() {
  return usesBearerToken && !token.get() ? <SignIn /> : <Session />;
}

function Session() {
  const viewer = useResource<ConsoleViewer>('viewer');
  const [signedOut, setSignedOut] = useState(false);
  useApiEvent('signed-out', () => setSignedOut(true));
  if (signedOut || (viewer.error instanceof ApiError && viewer.error.status === 403)) {
    return (
      <SignIn
        error={
          new Error(
            `Your ${usesBearerToken ? 'token' : 'session'} has expired or was not accepted.`,
          )
        }
      />
    );
  }
  if (viewer.data) return <Shell viewer={viewer.data} />;
  return (
    <main class="gate">
      <Loaded resource={viewer}>{() => null}</Loaded>
    </main>
  );
}

function Shell({ viewer }: { viewer: ConsoleViewer }) {
  const [path, id] = useRoute();
  const sections = SECTIONS.filter(({ area }) => !area || viewer.areas.includes(area));
  // A link to a closed section is followed too, so that the server can say what is missing.
  const current = SECTIONS.find((section) => section.path === path) ?? SECTIONS[0]!;
  const { View, Item } = current;
  useEffect(() => {
    scrollTo(0, 0);
  }, [path, id]);
  return (
    <Viewer.Provider value={viewer}>
      <div class="shell">
        <header class="sidebar">
          <Brand />
          <nav aria-label="Console">
            {sections.map((section) => (
              <a
                key={section.path}
                href={`#/${section.path}`}
                aria-current={section === current ? 'page' : undefined}
              >
                <Icon name={section.icon} />
                {section.label}
                {!section.area && <Backlog path={section.path} route={path} />}
              </a>
            ))}
          </nav>
          <Account viewer={viewer} />
        </header>
        <main key={`${path}/${id}`}>{Item && id ? <Item id={id} /> : <View />}</main>
      </div>
    </Viewer.Provider>
  );
}

function Backlog({ path, route }: { path: string; route: string | undefined }) {
  const { data, reload } = useResource<Page<unknown>>(`${path}?limit=20`, route);
  useInterval(reload, 10_000);
  useApiEvent('changed', reload);
  if (!data?.items.length) return null;
  return (
    <span class="backlog">
      {data.items.length}
      {data.nextCursor && '+'}
    </span>
  );
}

function Account({ viewer: { id, tenantId } }: { viewer: ConsoleViewer }) {
  return (
    <div class="account">
      <span class="disc plain">
        <Icon name="person" />
      </span>
      <p>
        <Text>{id}</Text>
        {tenantId && (
          <small>
            <Text>{tenantId}</Text>
          </small>
        )}
      </p>
      {usesBearerToken && (
        <button class="link" onClick={() => (token.clear(), location.reload())}>
          Sign out
        </button>
      )}
    </div>
  );
}
