import type { Settings } from '../contracts/settings.js';
import { approvePermissionOf, type ToolDeclaration } from '../declare/tool.js';
import type { Diagnostics } from './diagnostics.js';
import { CENTURY_MS } from './settings.js';

const MAX_REMINDERS = 100;

/** Checks a tool's `remindAfterMs` and `escalate`. */
export function checkFollowUps(
  { name, where, options, security }: ToolDeclaration,
  settings: Settings,
  diagnostics: Diagnostics,
): void {
  const { remindAfterMs = [], escalate, approvalTimeoutMs = settings.approvalTimeoutMs } = options;
  const expires = security?.approval === 'HUMAN_REQUIRED_WITH_TIMEOUT';
  function checkTime(option: string, ms: number | undefined): void {
    diagnostics.count(where, option, ms ?? null, { max: CENTURY_MS });
    if (expires && (ms ?? 0) >= approvalTimeoutMs) {
      const problem = `${option} is not before the approval expires, after ${approvalTimeoutMs} ms.`;
      diagnostics.problem(where, problem, 'Make it earlier, or raise approvalTimeoutMs.');
    }
  }

  if (Array.isArray(remindAfterMs) && remindAfterMs.length <= MAX_REMINDERS) {
    for (const [index, ms] of remindAfterMs.entries()) checkTime(`remindAfterMs[${index}]`, ms);
  } else {
    const remedy = `Give a list of up to ${MAX_REMINDERS} times, such as [3_600_000].`;
    diagnostics.problem(where, 'remindAfterMs is not valid.', remedy);
  }

  if (escalate === undefined) return;
  const usual = approvePermissionOf({ name, permission: security?.permission });
  const { afterMs, to, from = usual } = escalate ?? {};
  checkTime('escalate.afterMs', afterMs);
  for (const [option, permission] of Object.entries({ to, from })) {
    if (typeof permission !== 'string' || !/^(?!toolgate:)\P{C}{1,256}$/u.test(permission))
      diagnostics.problem(where, `escalate.${option} is not valid.`, 'Name a permission.');
  }
  if (to === from) {
    const problem = `escalate.to is "${to}", whose holders decide from the start.`;
    diagnostics.problem(where, problem, 'Name another permission.');
  }
}
