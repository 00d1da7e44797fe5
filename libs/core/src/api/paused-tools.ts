import { covers } from '../policy/pauses.js';
import { NameBook } from '../registry/renames/name-book.js';
import { isoTime } from '../state/describe.js';
import type { Catalogue } from './catalogue.js';
import type { Services } from './services.js';

/** A tool that a pause covers, and the ISO time of the oldest that does. */
export interface PausedTool {
  readonly toolName: string;
  readonly since: string;
}

/** The catalogue's tools that are paused for one tenant, or for callers without one. */
export async function pausedToolsOf(
  { store }: Services,
  { tools }: Catalogue,
  tenantId: string | undefined,
): Promise<PausedTool[]> {
  const pauses = await store.listPauses(tenantId);
  if (pauses.length === 0) return [];
  const names = new NameBook(store);
  await names.read();
  return tools.flatMap(({ name: toolName, sideEffectLevel }) => {
    const scope = {
      tenantId: tenantId ?? null,
      tool: names.storedAs('tool', toolName) ?? toolName,
    };
    const writes = sideEffectLevel === 'WRITE' || sideEffectLevel === 'UNKNOWN';
    const pause = writes && pauses.find((each) => covers(each, scope));
    return pause ? { toolName, since: isoTime(pause.pausedAt) } : [];
  });
}
