import type { PauseKey } from '../contracts/store-controls.js';

/** Some writes of one run. Tools go by the names that they are stored as. */
export interface Writes {
  readonly tenantId: string | null;
  readonly tools: readonly string[];
}

/** Whether a pause covers all that a scope does. Null in the scope, too, means "every". */
export function covers(pause: PauseKey, scope: Pick<PauseKey, 'tenantId' | 'tool'>): boolean {
  return (
    (pause.tenantId === null || pause.tenantId === scope.tenantId) &&
    (pause.tool === null || pause.tool === scope.tool)
  );
}

export function pausedAmong(pauses: readonly PauseKey[], { tenantId, tools }: Writes): string[] {
  return tools.filter((tool) => pauses.some((pause) => covers(pause, { tenantId, tool })));
}
