import { Controller, Get, Param, Post, Res } from '@nestjs/common';
import {
  ApprovalException,
  Approvals,
  Attention,
  ATTENTION_KINDS,
  Deliveries,
  Runs,
  RunStateException,
  type Approval,
  type AttentionKind,
  type PageRequest,
  type Principal,
  type Run,
} from '#core';
import { itemForViewer, listSettleable } from '../access/for-operator.js';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { RunStanding } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, PAGE, QueryOf, REASON, type Fields } from '../http/input.js';
import { asPlainRefusal } from '../http/plain-refusal.js';
import { Replies } from '../http/replies.js';
import { ConsoleSettings } from '../options.js';

const FILTER: Fields = {
  ...PAGE,
  kind: { type: 'string', enum: ATTENTION_KINDS, description: 'Only items of this kind.' },
};
const ACKNOWLEDGE: Fields = {
  kind: {
    type: 'string',
    enum: ['conflict', 'stopped'],
    required: true,
    description: 'Of the item.',
  },
  ...REASON,
};
const REFUSALS = {
  403: 'You lack the permission for this area.',
  404: 'Your tenant has no such run.',
};
const NO_DELIVERY = { ...REFUSALS, 404: 'Your tenant has no such delivery.' };

/** Lists what needs a person in the viewer's tenant, and acts on it. */
@Controller()
export class ToolgateAttentionController {
  constructor(
    private readonly attention: Attention,
    private readonly runs: Runs,
    private readonly approvals: Approvals,
    private readonly deliveries: Deliveries,
    private readonly settings: ConsoleSettings,
    private readonly replies: Replies,
  ) {}

  @Get('attention')
  @Documented('List what needs a person', {
    query: FILTER,
    responses: { 200: 'A page of items. Without the area, only the writes that you may settle.' },
  })
  async list(
    @Viewer() viewer: Principal,
    @QueryOf(FILTER) query: PageRequest & { kind?: AttentionKind },
    @Res() response: unknown,
  ) {
    if (!viewer.permissions.includes(this.settings.permissions.get('attention')!)) {
      const isAsked = (query.kind ?? 'unknown-outcome') === 'unknown-outcome';
      const page = isAsked ? await listSettleable(this.attention, viewer, query) : { items: [] };
      return this.replies.send(response, page);
    }
    const page = await this.attention.list({ ...query, tenantId: viewer.tenantId });
    const items = page.items.map((item) => itemForViewer(viewer, item));
    this.replies.send(response, { ...page, items });
  }

  @Get('runs/:workflowRunId/attention')
  @Needs('runs')
  @Documented('Get what one run needs a person for', {
    responses: { 200: 'Its items, and the approvals that it waits for.', ...REFUSALS },
  })
  async standing(
    @Viewer() viewer: Principal,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    const { approvals } = await this.ownRun(viewer, id);
    const items = (await this.attention.of(id)).map((item) => itemForViewer(viewer, item));
    const pending = approvals.filter(({ status }) => status === 'pending');
    const waitsFor = await Promise.all(pending.map((each) => this.describeWait(viewer, each)));
    this.replies.send(response, { items, waitsFor } satisfies RunStanding);
  }

  @Post('runs/:workflowRunId/cancel')
  @Needs('act')
  @Documented('End a run for good', {
    body: REASON,
    responses: { 200: "The run's id and status.", ...REFUSALS, 409: 'The run is over.' },
  })
  async cancel(
    @Viewer() by: Principal,
    @Param('workflowRunId') workflowRunId: string,
    @BodyOf(REASON) { reason }: { reason: string },
    @Res() response: unknown,
  ) {
    await this.ownRun(by, workflowRunId);
    const { status } = await this.runs.cancel(workflowRunId, { by, reason }).catch(asPlainRefusal);
    this.replies.send(response, { workflowRunId, status });
  }

  @Post('runs/:workflowRunId/continue')
  @Needs('act')
  @Documented('Continue a run that has stopped', {
    body: REASON,
    responses: {
      200: "The run's id and status.",
      ...REFUSALS,
      409: 'The run has not stopped, or is over.',
      410: 'The run was cancelled or pruned.',
    },
  })
  async continue(
    @Viewer() by: Principal,
    @Param('workflowRunId') workflowRunId: string,
    @BodyOf(REASON) { reason }: { reason: string },
    @Res() response: unknown,
  ) {
    await this.ownRun(by, workflowRunId);
    const { status } = await this.runs
      .continue(workflowRunId, { by, reason })
      .catch(asPlainRefusal);
    this.runs.continueInBackground(workflowRunId);
    this.replies.send(response, { workflowRunId, status });
  }

  @Post('runs/:workflowRunId/acknowledge')
  @Needs('act')
  @Documented('Take a conflict or a stopped run off the list', {
    body: ACKNOWLEDGE,
    responses: { 200: "The run's id.", ...REFUSALS, 409: 'The run has no such item.' },
  })
  async acknowledge(
    @Viewer() by: Principal,
    @Param('workflowRunId') workflowRunId: string,
    @BodyOf(ACKNOWLEDGE) body: { kind: 'conflict' | 'stopped'; reason: string },
    @Res() response: unknown,
  ) {
    await this.ownRun(by, workflowRunId);
    await this.attention.acknowledge(workflowRunId, { ...body, by }).catch(asPlainRefusal);
    this.replies.send(response, { workflowRunId });
  }

  @Post('deliveries/:deliveryId/retry')
  @Needs('act')
  @Documented('Send an undelivered event again', {
    responses: { 200: "The delivery's id.", ...NO_DELIVERY },
  })
  async retry(
    @Viewer() by: Principal,
    @Param('deliveryId') deliveryId: string,
    @BodyOf({}) _: object,
    @Res() response: unknown,
  ) {
    await this.deliveries.retry(deliveryId, { by }).catch(asPlainRefusal);
    this.replies.send(response, { deliveryId });
  }

  @Post('deliveries/:deliveryId/discard')
  @Needs('act')
  @Documented('Drop an undelivered event for good', {
    body: REASON,
    responses: { 200: "The delivery's id.", ...NO_DELIVERY },
  })
  async discard(
    @Viewer() by: Principal,
    @Param('deliveryId') deliveryId: string,
    @BodyOf(REASON) { reason }: { reason: string },
    @Res() response: unknown,
  ) {
    await this.deliveries.discard(deliveryId, { by, reason }).catch(asPlainRefusal);
    this.replies.send(response, { deliveryId });
  }

  private async ownRun({ tenantId }: Principal, id: string): Promise<Run> {
    const run = await this.runs.get(id);
    if (run.tenantId !== tenantId) throw new RunStateException('not-found');
    return run;
  }

  private async describeWait(viewer: Principal, approval: Approval) {
    const { approvalId, kind, toolName, permissions, requesterId } = approval;
    const isVisible = await this.approvals.get(approvalId, { viewer }).then(
      () => true,
      (error: unknown) => (error instanceof ApprovalException ? false : Promise.reject(error)),
    );
    const mayOpen = isVisible && (kind === 'confirmation' || requesterId !== viewer.id);
    return { approvalId, kind, toolName, permissions, mayOpen };
  }
}
