import { Controller, Get, Param, Post, Res } from '@nestjs/common';
import { Attention, Runs, type PageRequest, type Principal, type Settlement } from '#core';
import { listSettleable } from '../access/for-operator.js';
import { Viewer } from '../access/viewer.guard.js';
import type { UnsettledRun } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, PAGE, QueryOf, type Fields } from '../http/input.js';
import { asPlainRefusal } from '../http/plain-refusal.js';
import { Replies } from '../http/replies.js';

const SETTLE: Fields = {
  idempotencyKey: { type: 'string', required: true, description: 'Names the write.' },
  happened: { type: 'boolean', required: true, description: 'Whether the write took effect.' },
  result: { description: 'If it did, what the model is told.' },
  reason: { type: 'string', description: 'How you know. It is kept with the run.' },
};

@Controller()
export class ToolgateOutcomesController {
  constructor(
    private readonly runs: Runs,
    private readonly attention: Attention,
    private readonly replies: Replies,
  ) {}

  @Get('unknown-outcomes')
  @Documented('List the writes that you may settle', {
    query: PAGE,
    responses: { 200: 'A page of runs with their `unknownOutcome`, newest first.' },
  })
  async list(
    @Viewer() viewer: Principal,
    @QueryOf(PAGE) page: PageRequest,
    @Res() response: unknown,
  ) {
    const { items: found, nextCursor } = await listSettleable(this.attention, viewer, page);
    const items = found.map(({ run, outcome }): UnsettledRun => ({
      ...run,
      unknownOutcome: outcome,
    }));
    this.replies.send(response, { items, nextCursor });
  }

  @Post('runs/:workflowRunId/settle')
  @Documented('Say what became of a write, and continue its run', {
    body: SETTLE,
    responses: {
      200: "The run's id and status.",
      403: "It is your own write, or you lack the tool's approve permission.",
      404: 'Your tenant has no such run.',
      409: 'The write is not in doubt, or it is too early to rule it out.',
    },
  })
  async settle(
    @Viewer() operator: Principal,
    @Param('workflowRunId') workflowRunId: string,
    @BodyOf(SETTLE) settlement: Settlement & { idempotencyKey: string; reason?: string },
    @Res() response: unknown,
  ) {
    const { status } = await this.runs
      .settle(workflowRunId, { ...settlement, operator })
      .catch(asPlainRefusal);
    this.runs.continueInBackground(workflowRunId);
    this.replies.send(response, { workflowRunId, status });
  }
}
