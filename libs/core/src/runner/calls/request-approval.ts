import { approvePermissionOf, factsOf } from '../../declare/tool.js';
import { noteApproval } from '../../journal/transitions.js';
import { followUpsFor } from '../../policy/follow-ups.js';
import { recordedTerms } from '../../policy/requirement.js';
import { approvalIdOf } from '../../state/approval-state.js';
import type { Entry } from '../../state/entries.js';
import type { LeasedRun } from '../leased-run.js';
import { aboutPinned, type AskedCall } from './review-call.js';

/** Puts one exact call to people. */
export function requestApproval(run: LeasedRun, asked: AskedCall): Entry<'requested'> {
  const { call, tool, pinned } = asked;
  const request = {
    type: 'requested',
    id: approvalIdOf(run.state.id, run.state.approvals.length + 1),
    at: run.journal.now(),
    call: call.index,
    tool: factsOf(tool),
    pinned,
    reloadsRequester: run.context.reloadPrincipal !== undefined,
    ...asked.request,
    ...followUpsFor(tool.options, approvePermissionOf(factsOf(tool)), asked.request),
  } as const;
  run.journal.append(request);
  const requirement = request.kind === 'approval' ? recordedTerms(request) : undefined;
  noteApproval(run.journal, request, 'requested', { ...aboutPinned(run, asked), requirement });
  return request;
}
