import { Controller, Get, Param, Res } from '@nestjs/common';
import {
  RUN_STATUSES,
  Runs,
  RunStateException,
  type PageRequest,
  type Principal,
  type RunFilter,
} from '#core';
import { withErrorForSettler } from '../access/for-settler.js';
import { Needs, Viewer } from '../access/viewer.guard.js';
import { Documented } from '../http/documented.js';
import { PAGE, QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const FILTER: Fields = {
  ...PAGE,
  principalId: { type: 'string', description: 'Only runs of this requester.' },
  toolName: {
    type: 'string',
    description: 'Only runs that called this tool, by any of its names.',
  },
  operationName: { type: 'string', description: 'Only runs of this operation.' },
  status: { type: 'string', enum: [...RUN_STATUSES], description: 'Only runs with this status.' },
  from: { type: 'string', description: 'Runs started at or after this ISO date or time.' },
  to: { type: 'string', description: 'Runs started before this ISO date or time.' },
  workflowRunId: {
    type: 'string',
    description: "The id of a run or of one of its approvals, or a write's idempotency key.",
  },
};
const CLOSED = { 403: 'You lack the permission for this area.' };
const MISSING = { ...CLOSED, 404: 'Your tenant has no such run.' };

/** Finds the runs of the viewer's tenant, and tells what happened in them. */
@Controller()
export class ToolgateRunsController {
  constructor(
    private readonly runs: Runs,
    private readonly replies: Replies,
  ) {}

  @Get('runs')
  @Needs('runs')
  @Documented("Search your tenant's runs", {
    query: FILTER,
    responses: { 200: 'A page of runs with what they called, newest first.', ...CLOSED },
  })
  async list(
    @Viewer() { tenantId }: Principal,
    @QueryOf(FILTER) query: RunFilter & PageRequest,
    @Res() response: unknown,
  ) {
    this.replies.send(response, await this.runs.list({ ...query, tenantId }));
  }

  @Get('runs/:workflowRunId')
  @Needs('runs')
  @Documented('Get the story of a run, without its content', {
    responses: { 200: 'Its calls, decisions, model turns and evidence.', ...MISSING },
  })
  async story(
    @Viewer() { tenantId }: Principal,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    const story = await this.runs.story(id);
    if (story.tenantId !== tenantId) throw new RunStateException('not-found');
    this.replies.send(response, story);
  }

  @Get('runs/:workflowRunId/content')
  @Needs('content')
  @Documented('Get the story of a run with its content, and have your view recorded', {
    responses: { 200: 'The story, with the request, arguments, results and answer.', ...MISSING },
  })
  async content(
    @Viewer() revealTo: Principal,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    const story = await this.runs.story(id, { revealTo });
    this.replies.send(response, withErrorForSettler(revealTo, story));
  }
}
