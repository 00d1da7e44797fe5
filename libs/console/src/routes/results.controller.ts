import { Controller, Get, Param, Post, Req, Res } from '@nestjs/common';
import { Runs, RunStateException, StoreException, type Run, type RunStatus } from '#core';
import { bearsChallenge, CHALLENGE_HEADER } from '../access/challenge.guard.js';
import { asWaitingCall } from '../access/for-requester.js';
import { viewerOf } from '../access/viewer.guard.js';
import type { RunResult } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { Replies } from '../http/replies.js';

const UNDER_WAY: readonly RunStatus[] = [
  'running',
  'suspended',
  'unknown',
  'pending',
  'paused',
  'ready',
];

const DOCUMENTATION = {
  headers: {
    [CHALLENGE_HEADER]: {
      type: 'string',
      description: "The run's challenge token, in place of signing in.",
    },
  },
  responses: {
    200: 'The run has stopped: its `status`, and its `result` or `failure`.',
    202: 'The run is under way, or waits for the calls in `approvals`.',
    404: 'There is no such run of yours, or the token is not for it.',
    410: 'The result was pruned or erased.',
  },
} as const;

/** For the requester, or the bearer of the run's challenge token. */
@Controller()
export class ToolgateResultsController {
  constructor(
    private readonly runs: Runs,
    private readonly replies: Replies,
  ) {}

  @Get('runs/:workflowRunId/result')
  @Documented('Get the result of your own run', DOCUMENTATION)
  async result(
    @Req() request: object,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    this.answer(response, await this.ownRun(request, id));
  }

  @Post('runs/:workflowRunId/resume')
  @Documented('Continue your own run, such as one that was interrupted', DOCUMENTATION)
  async resume(
    @Req() request: object,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    await this.ownRun(request, id);
    await this.runs.resume(id).catch((error: unknown) => {
      // A suspension or a failure of the run itself is in its state, which is the answer.
      if (error instanceof RunStateException || error instanceof StoreException) throw error;
    });
    this.answer(response, await this.runs.get(id));
  }

  private async ownRun(request: object, id: string): Promise<Run> {
    const run = await this.runs.get(id);
    if (bearsChallenge(request)) return run;
    const viewer = viewerOf(request);
    if (run.principalId === viewer.id && run.tenantId === viewer.tenantId) return run;
    throw new RunStateException('not-found');
  }

  private answer(
    response: unknown,
    { workflowRunId, status, result, failure, pruned, effects, approvals }: Run,
  ): void {
    if (pruned) throw Object.assign(new RunStateException('pruned', workflowRunId), { effects });
    const underWay = UNDER_WAY.includes(status);
    if (underWay) this.replies.setHeaders(response, { 'retry-after': '2' });
    const waiting = approvals.filter((each) => each.status === 'pending').map(asWaitingCall);
    const body: RunResult = {
      workflowRunId,
      status,
      result,
      failure,
      ...(waiting.length > 0 && { approvals: waiting }),
    };
    this.replies.send(response, body, underWay ? 202 : 200);
  }
}
