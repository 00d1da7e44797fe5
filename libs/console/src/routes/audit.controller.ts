import { Controller, Get, NotFoundException, Param, Res, StreamableFile } from '@nestjs/common';
import {
  RunStateException,
  type EvidenceFilter,
  type PageRequest,
  type Principal,
  RUN_STATUSES,
  type RunStatus,
} from '#core';
import { Toolgate } from '#standalone';
import { withErrorForSettler } from '../access/for-settler.js';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { ConsoleViewer } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { PAGE, QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';
import { ConsoleSettings } from '../options.js';

const RUNS: Fields = {
  ...PAGE,
  status: { type: 'string', enum: [...RUN_STATUSES], description: 'Only runs with this status.' },
};
const EVIDENCE: Fields = {
  workflowRunId: { type: 'string', description: 'Only this run.' },
  from: { type: 'string', description: 'Runs last changed at or after this ISO date or time.' },
  to: { type: 'string', description: 'Runs created before this ISO date or time.' },
};
const CLOSED = { 403: 'You lack the permission for this area.' };

/** The areas that show everyone's activity within the viewer's tenant. */
@Controller()
export class ToolgateAuditController {
  constructor(
    private readonly toolgate: Toolgate,
    private readonly settings: ConsoleSettings,
    private readonly replies: Replies,
  ) {}

  @Get('viewer')
  @Documented('Say who you are, and which areas are open to you', {
    responses: { 200: 'Your id, tenant, permissions and areas.' },
  })
  viewer(@Viewer() { id, tenantId, permissions }: Principal, @Res() response: unknown) {
    const open = [...this.settings.permissions].filter(([, needed]) =>
      permissions.includes(needed),
    );
    this.replies.send(response, {
      id,
      tenantId,
      permissions,
      areas: open.map(([area]) => area),
    } satisfies ConsoleViewer);
  }

  @Get('runs')
  @Needs('runs')
  @Documented("List your tenant's runs", {
    query: RUNS,
    responses: { 200: 'A page of runs, newest first.', ...CLOSED },
  })
  async runs(
    @Viewer() { tenantId }: Principal,
    @QueryOf(RUNS) query: PageRequest & { status?: RunStatus },
    @Res() response: unknown,
  ) {
    this.replies.send(response, await this.toolgate.runs.list({ ...query, tenantId }));
  }

  @Get('runs/:workflowRunId')
  @Needs('runs')
  @Documented('Get a run with its timeline', {
    responses: {
      200: 'The run, with its model turns and evidence.',
      ...CLOSED,
      404: 'Your tenant has no such run.',
    },
  })
  async run(
    @Viewer() viewer: Principal,
    @Param('workflowRunId') id: string,
    @Res() response: unknown,
  ) {
    const run = await this.toolgate.runs.timeline(id);
    if (run.tenantId !== viewer.tenantId) throw new RunStateException('not-found');
    this.replies.send(response, withErrorForSettler(viewer, run));
  }

  @Get('evidence')
  @Needs('evidence')
  @Documented("Download your tenant's evidence", {
    query: EVIDENCE,
    responses: { 200: 'A signed export, as JSON Lines.', ...CLOSED, 404: 'No run matches.' },
  })
  async evidence(
    @Viewer() { tenantId }: Principal,
    @QueryOf(EVIDENCE) filter: EvidenceFilter,
    @Res() response: unknown,
  ) {
    const own = { ...filter, tenantId: tenantId ?? null };
    if (await this.toolgate.evidence.isEmpty(own))
      throw new NotFoundException('No run matches, so there is no evidence to download.');
    const lines = this.toolgate.evidence.export(own);
    const disposition = 'attachment; filename="toolgate-evidence.jsonl"';
    this.replies.send(
      response,
      new StreamableFile(lines, { type: 'application/x-ndjson', disposition }),
    );
  }
}
