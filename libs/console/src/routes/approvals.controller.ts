import { Controller, ForbiddenException, Get, Param, Post, Res } from '@nestjs/common';
import {
  ApprovalException,
  Approvals,
  PolicyViolationException,
  Runs,
  type Approval,
  type PageRequest,
  type Principal,
} from '#core';
import { asWaitingCall } from '../access/for-requester.js';
import { Viewer } from '../access/viewer.guard.js';
import { Documented } from '../http/documented.js';
import { BodyOf, PAGE, QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const APPROVE: Fields = {
  comment: { type: 'string', description: 'Told to the model. Up to 2,000 characters.' },
  changes: { type: 'object', description: "New values for places in the approval's `editable`." },
};
const REJECT: Fields = {
  reason: { type: 'string', description: 'Told to the model. Up to 2,000 characters.' },
};
const FOUND = {
  200: 'The approval.',
  403: 'It is your own request, or you lack a permission that it needs.',
  404: 'Your tenant has no such approval.',
};
const DECIDED = { ...FOUND, 409: 'It was already decided.', 410: 'It has expired.' };
const APPROVED = {
  ...DECIDED,
  200: 'The approval. After `changes` it is a new one, which may still be `pending`.',
  400: 'A change is not editable, or not valid.',
  403: `${FOUND[403]} Or policy denies the changed call.`,
};
const ANSWERED = {
  ...DECIDED,
  200: 'The call, with its new `status`.',
  403: 'It is not your own call, or it waits for an approval, which you cannot give.',
};

/** The usual answer to a denial is about a run, and would not say that it is the change that failed. */
function explainDenial(error: unknown): never {
  if (!(error instanceof PolicyViolationException)) throw error;
  throw new ForbiddenException(
    `The changed call did not pass policy (${error.reasonCode}), so nothing was decided.`,
  );
}

@Controller()
export class ToolgateApprovalsController {
  constructor(
    private readonly approvals: Approvals,
    private readonly runs: Runs,
    private readonly replies: Replies,
  ) {}

  @Get('approvals')
  @Documented('List the calls that you may approve, and your own to confirm', {
    query: PAGE,
    responses: { 200: 'A page of approvals, oldest first.' },
  })
  async list(
    @Viewer() viewer: Principal,
    @QueryOf(PAGE) page: PageRequest,
    @Res() response: unknown,
  ) {
    this.replies.send(response, await this.approvals.list({ ...page, viewer }));
  }

  @Get('approvals/:approvalId')
  @Documented('Get one approval', { responses: FOUND })
  async get(
    @Viewer() viewer: Principal,
    @Param('approvalId') id: string,
    @Res() response: unknown,
  ) {
    const approval = await this.approvals.get(id, { viewer });
    // Policy's reasons and approvers' comments are not written for the requester.
    if (approval.kind === 'approval' && approval.requesterId === viewer.id)
      throw new ApprovalException('own-request');
    this.replies.send(response, approval);
  }

  @Post('approvals/:approvalId/approve')
  @Documented('Approve a call, and continue its run', { body: APPROVE, responses: APPROVED })
  async approve(
    @Viewer() approver: Principal,
    @Param('approvalId') id: string,
    @BodyOf(APPROVE) { comment, changes }: { comment?: string; changes?: object },
    @Res() response: unknown,
  ) {
    this.decided(
      response,
      await this.approvals.approve(id, { approver, comment, changes }).catch(explainDenial),
    );
  }

  @Post('approvals/:approvalId/reject')
  @Documented('Reject a call, and continue its run', { body: REJECT, responses: DECIDED })
  async reject(
    @Viewer() approver: Principal,
    @Param('approvalId') id: string,
    @BodyOf(REJECT) { reason }: { reason?: string },
    @Res() response: unknown,
  ) {
    this.decided(response, await this.approvals.reject(id, { approver, reason }));
  }

  @Post('approvals/:approvalId/confirm')
  @Documented('Confirm your own call, and continue its run', { responses: ANSWERED })
  async confirm(
    @Viewer() by: Principal,
    @Param('approvalId') id: string,
    @BodyOf({}) _nothing: object,
    @Res() response: unknown,
  ) {
    this.answered(response, await this.approvals.confirm(id, { by }));
  }

  @Post('approvals/:approvalId/withdraw')
  @Documented('Withdraw your own call, whoever it waits for, and continue its run', {
    responses: ANSWERED,
  })
  async withdraw(
    @Viewer() by: Principal,
    @Param('approvalId') id: string,
    @BodyOf({}) _nothing: object,
    @Res() response: unknown,
  ) {
    this.answered(response, await this.approvals.withdraw(id, { by }));
  }

  private answered(response: unknown, approval: Approval): void {
    const { workflowRunId, status, outcome } = approval;
    this.runs.continueInBackground(workflowRunId);
    this.replies.send(response, { ...asWaitingCall(approval), workflowRunId, status, outcome });
  }

  private decided(response: unknown, approval: Approval): void {
    this.runs.continueInBackground(approval.workflowRunId);
    this.replies.send(response, approval);
  }
}
