import type { Demand } from '../../state/entries.js';
import type { ApprovalState } from '../../state/run-state.js';
import { factsOf } from '../../journal/transitions.js';
import type { ApprovalRequirement } from '../../contracts/policy-decision.js';
import { approvePermissionOf, type Tool } from '../../declare/tool.js';
import type { LimitClaim } from './claims.js';
import { samePinnedCall } from './pinning.js';
import type { PreparedCall } from './verdict.js';

/** Merges requirements into the strictest one. Nothing if there are none. */
export function demandOf(
  tool: Tool,
  fromPolicy: readonly ApprovalRequirement[],
  exceeded: readonly LimitClaim[],
  defaultTimeoutMs: number,
): Demand | undefined {
  const usual = () => approvePermissionOf(factsOf(tool));
  const fromLimits = exceeded.map(({ limit: { beyond } }) => {
    const requirement = typeof beyond === 'object' ? beyond : {};
    return { ...requirement, permission: requirement.permission ?? usual() };
  });
  const requirements = [...fromPolicy, ...fromLimits];
  if (requirements.length === 0) return undefined;

  const named = [...new Set(requirements.flatMap(({ permission }) => permission ?? []))].sort();
  const timeouts = requirements.flatMap(({ timeoutMs }) => timeoutMs ?? []);
  if (tool.security?.approval === 'HUMAN_REQUIRED_WITH_TIMEOUT') {
    timeouts.push(tool.options.approvalTimeoutMs ?? defaultTimeoutMs);
  }
  return {
    permissions: named.length > 0 ? named : [usual()],
    quorum: Math.max(...requirements.map(({ quorum = 1 }) => quorum)),
    timeoutMs: timeouts.length > 0 ? Math.min(...timeouts) : undefined,
    reasons: [...new Set(requirements.flatMap(({ reason }) => reason ?? []))],
    exceededLimits: exceeded.map(({ limit }) => limit.name),
  };
}

/** Whether people approved exactly this call, on terms at least as strict as today's. */
export function covers(
  approval: ApprovalState | undefined,
  { pinned }: PreparedCall,
  demand: Demand | undefined,
): boolean {
  if (approval?.status !== 'approved' || !samePinnedCall(approval.request.pinned, pinned))
    return false;
  const { request, closedAt } = approval;
  return (
    !demand ||
    (demand.quorum <= request.quorum &&
      demand.permissions.every((permission) => request.permissions.includes(permission)) &&
      demand.exceededLimits.every((limit) => request.exceededLimits.includes(limit)) &&
      closedAt! - request.at <= (demand.timeoutMs ?? Infinity))
  );
}
