import { Controller, Get, NotFoundException, Res, StreamableFile } from '@nestjs/common';
import type { EvidenceFilter, Principal } from '#core';
import { Toolgate } from '#standalone';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { ConsoleViewer } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';
import { ConsoleSettings } from '../options.js';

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
      areas: open.map(([area]) => area).filter((area) => area !== 'system' || !tenantId),
    } satisfies ConsoleViewer);
  }

  @Get('evidence')
  @Needs('evidence')
  @Documented("Download your tenant's evidence, which is recorded", {
    query: EVIDENCE,
    responses: { 200: 'A signed export, as JSON Lines.', ...CLOSED, 404: 'No run matches.' },
  })
  async evidence(
    @Viewer() viewer: Principal,
    @QueryOf(EVIDENCE) filter: EvidenceFilter,
    @Res() response: unknown,
  ) {
    const own = { ...filter, tenantId: viewer.tenantId ?? null };
    if (await this.toolgate.evidence.isEmpty(own))
      throw new NotFoundException('No run matches, so there is no evidence to download.');
    const lines = this.toolgate.evidence.export(own, { by: viewer });
    const disposition = 'attachment; filename="toolgate-evidence.jsonl"';
    this.replies.send(
      response,
      new StreamableFile(lines, { type: 'application/x-ndjson', disposition }),
    );
  }
}
