import { Controller, Get, Logger, Param, Post, Res } from '@nestjs/common';
import {
  IntegrityException,
  loggable,
  Runs,
  RunStateException,
  type PageRequest,
  type Principal,
  type Run,
  type Settlement,
} from '#core';
import { maySettle } from '../access/for-settler.js';
import { Viewer } from '../access/viewer.guard.js';
import type { UnsettledRun } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, PAGE, QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const SETTLE: Fields = {
  idempotencyKey: { type: 'string', required: true, description: 'Names the write.' },
  happened: { type: 'boolean', required: true, description: 'Whether the write took effect.' },
  result: { description: 'If it did, what the model is told.' },
};

@Controller()
export class ToolgateOutcomesController {
  constructor(
    private readonly runs: Runs,
    private readonly replies: Replies,
  ) {}

  @Get('unknown-outcomes')
  @Documented('List the writes that you may settle', {
    query: PAGE,
    responses: { 200: 'A page of runs with their `unknownOutcome`, newest first.' },
  })
  async list(
    @Viewer() viewer: Principal,
    @QueryOf(PAGE) { limit = 50, cursor }: PageRequest,
    @Res() response: unknown,
  ) {
    const found: UnsettledRun[] = [];
    // The cursor that goes out is a run that the viewer was shown, never someone else's.
    do {
      const page = await this.runs.list({
        tenantId: viewer.tenantId,
        unsettled: true,
        limit,
        cursor,
      });
      const others = page.items.filter(({ principalId }) => principalId !== viewer.id);
      for (const { calls: _, heldUp: __, ...header } of others) {
        const { unknownOutcome } = await this.runs.get(header.workflowRunId).catch(passOverDamage);
        if (unknownOutcome && maySettle(viewer, header, unknownOutcome))
          found.push({ ...header, unknownOutcome });
      }
      cursor = page.nextCursor;
    } while (cursor && found.length <= limit);
    const items = found.slice(0, limit);
    const nextCursor = found.length > limit ? items.at(-1)!.workflowRunId : undefined;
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
    @BodyOf(SETTLE) settlement: Settlement & { idempotencyKey: string },
    @Res() response: unknown,
  ) {
    const { status } = await this.runs
      .settle(workflowRunId, { ...settlement, operator })
      .catch(asPlainRefusal);
    this.runs.continueInBackground(workflowRunId);
    this.replies.send(response, { workflowRunId, status });
  }
}

/** One edited run must not hide the others. */
function passOverDamage(error: unknown): Partial<Run> {
  if (!(error instanceof IntegrityException)) throw error;
  new Logger('Toolgate').error(`The unknown outcomes leave out a run: ${loggable(error)}`);
  return {};
}

/** The run's effects are not those of this request, and not for someone who was refused to know. */
function asPlainRefusal(error: unknown): never {
  throw error instanceof RunStateException ? new RunStateException(error.reason) : error;
}
