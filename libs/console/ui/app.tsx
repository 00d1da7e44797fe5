import { useState } from 'preact/hooks';
import type { ConsoleViewer } from '../src/api-types.js';
import { token, usesBearerToken } from './data/api.js';
import { forgetDrafts } from './data/drafts.js';
import { useApiEvent, useResource } from './data/hooks.js';
import { useRoute } from './data/router.js';
import { Viewer } from './data/viewer.js';
import { Navigation } from './navigation.js';
import { Brand } from './parts/brand.js';
import { Icon } from './parts/icon.js';
import { Loaded } from './parts/page.js';
import { Text } from './parts/text.js';
import { SECTIONS } from './sections.js';
import { SignIn } from './views/sign-in.js';

export function App() {
  return usesBearerToken && !token.get() ? <SignIn /> : <Session />;
}

function Session() {
  const viewer = useResource<ConsoleViewer>('viewer');
  const [signedOut, setSignedOut] = useState(false);
  useApiEvent('signed-out', () => setSignedOut(true));
  // A permission may have been taken away, and its links and buttons go with it.
  useApiEvent('forbidden', viewer.reload);
  if (signedOut) return <SignIn refused={usesBearerToken || viewer.data !== undefined} />;
  if (viewer.data) return <Shell viewer={viewer.data} />;
  return (
    <main class="gate">
      <Loaded resource={viewer}>{() => null}</Loaded>
    </main>
  );
}

function Shell({ viewer }: { viewer: ConsoleViewer }) {
  const { path, id } = useRoute();
  // A link to a closed section is followed too, so that the server can say what is missing.
  const current =
    SECTIONS.find((section) => [section.path, section.formerPath].includes(path ?? '')) ??
    SECTIONS[0];
  const { View, Item } = current;
  return (
    <Viewer.Provider value={viewer}>
      <div class="shell">
        <header class="sidebar">
          <Brand />
          <Navigation
            sections={SECTIONS.filter(({ area }) => !area || viewer.areas.includes(area))}
            current={current}
          />
          <Account viewer={viewer} />
        </header>
        <main key={`${current.path}/${id}`}>{Item && id ? <Item id={id} /> : <View />}</main>
      </div>
    </Viewer.Provider>
  );
}

function signOut(): void {
  token.clear();
  forgetDrafts();
  location.reload();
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
        <button class="link" onClick={signOut}>
          Sign out
        </button>
      )}
    </div>
  );
}
