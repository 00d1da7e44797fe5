import type { ComponentType } from 'preact';
import type { ConsoleArea } from '../src/api-types.js';
import type { IconName } from './parts/icon.js';
import { Attention } from './views/attention.js';
import { Erasure } from './views/erasure.js';
import { Evidence } from './views/evidence.js';
import { Inbox, OneApproval } from './views/inbox.js';
import { Pauses } from './views/pauses.js';
import { Replay } from './views/replay.js';
import { Run } from './views/run.js';
import { Runs } from './views/runs.js';
import { System } from './views/system.js';
import { Tools } from './views/tools.js';
import { Usage } from './views/usage.js';

export interface Section {
  /** `View` is at `#/<path>`, and `Item` at `#/<path>/<id>`. */
  readonly path: string;
  /** Where it was in an earlier release, to which bookmarks and messages still link. */
  readonly formerPath?: string;
  readonly label: string;
  readonly icon: IconName;
  readonly View: ComponentType;
  readonly Item?: ComponentType<{ id: string }>;
  /** Only those to whom this area is open get a link. */
  readonly area?: ConsoleArea;
  /** A route that gives a page of work for the viewer. Its length is shown beside the label. */
  readonly backlog?: string;
}

/** In the order of the navigation. A phone shows the first four, and the rest under "More". */
// prettier-ignore
export const SECTIONS: readonly [Section, ...Section[]] = [
  { path: 'approvals', label: 'Inbox', icon: 'inbox', View: Inbox, Item: OneApproval, backlog: 'approvals' },
  { path: 'attention', formerPath: 'unknown-outcomes', label: 'Attention', icon: 'flag', View: Attention, backlog: 'attention' },
  { path: 'runs', label: 'Runs', icon: 'runs', View: Runs, Item: Run, area: 'runs' },
  { path: 'pauses', label: 'Pauses', icon: 'pause', View: Pauses, area: 'pause' },
  { path: 'tools', label: 'Tools', icon: 'tool', View: Tools, area: 'catalogue' },
  { path: 'replay', label: 'Replay', icon: 'replay', View: Replay, area: 'replay' },
  { path: 'evidence', label: 'Evidence', icon: 'download', View: Evidence, area: 'evidence' },
  { path: 'usage', label: 'Usage', icon: 'chart', View: Usage, area: 'usage' },
  { path: 'erasure', label: 'Erasure', icon: 'bin', View: Erasure, area: 'erasure' },
  { path: 'system', label: 'System', icon: 'key', View: System, area: 'system' },
];
