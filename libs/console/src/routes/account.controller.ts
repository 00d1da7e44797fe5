import {
  BadRequestException,
  Controller,
  ForbiddenException,
  Get,
  Post,
  Res,
} from '@nestjs/common';
import { countOldSecrets, Runtime, type Principal, type UsageQuery } from '#core';
import { Toolgate } from '#standalone';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { SystemStatus } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

/** A tenant can have any number of principals. */
const MAX_GROUPS = 100;

const USAGE: Fields = {
  by: {
    type: 'string',
    enum: ['day', 'operation', 'model', 'principal'],
    description: `What to sum by. Apart from days, you get the ${MAX_GROUPS} that used most tokens.`,
    required: true,
  },
  from: { type: 'string', description: 'The first UTC day, such as 2026-03-01.' },
  to: { type: 'string', description: 'The UTC day after the last.' },
};
const REASON: Fields = {
  reason: { type: 'string', description: 'Why. The evidence holds its digest.', required: true },
};
const PERSON: Fields = {
  principalId: { type: 'string', description: 'Whose data to erase.', required: true },
  ...REASON,
};
const TENANT: Fields = {
  tenantId: { type: 'string', description: 'Your own tenant, to confirm it.', required: true },
  ...REASON,
};
const CLOSED = { 403: 'You lack the permission for this area.' };
const ERASED = { 200: 'The number of runs `erased`, and the ids of the `unfinished`.', ...CLOSED };

/** The secret and the process belong to every tenant, so to no tenant's operators. */
function requireNoTenant({ tenantId }: Principal): void {
  if (tenantId === undefined) return;
  const message = 'This concerns every tenant, so it is only for operators who have none.';
  throw new ForbiddenException({ statusCode: 403, reason: 'other-tenant', message });
}

/** Usage, erasure and the secret. */
@Controller()
export class ToolgateAccountController {
  constructor(
    private readonly toolgate: Toolgate,
    private readonly runtime: Runtime,
    private readonly replies: Replies,
  ) {}

  @Get('usage')
  @Needs('usage')
  @Documented("Sum your tenant's usage", {
    query: USAGE,
    responses: { 200: 'The `rows` and their `total`.', ...CLOSED },
  })
  async usage(
    @Viewer() { tenantId }: Principal,
    @QueryOf(USAGE) query: UsageQuery,
    @Res() response: unknown,
  ) {
    const report = await this.toolgate.usage({ ...query, tenantId: tenantId ?? null });
    const rows =
      query.by === 'day'
        ? report.rows
        : report.rows
            .toSorted((a, b) => b.inputTokens + b.outputTokens - a.inputTokens - a.outputTokens)
            .slice(0, MAX_GROUPS);
    this.replies.send(response, { ...report, rows, groups: report.rows.length });
  }

  @Post('erasures/principal')
  @Needs('erasure')
  @Documented('Erase the data of one person in your tenant', { body: PERSON, responses: ERASED })
  async erasePrincipal(
    @Viewer() by: Principal,
    @BodyOf(PERSON) { principalId: id, reason }: { principalId: string; reason: string },
    @Res() response: unknown,
  ) {
    const principal = { id, tenantId: by.tenantId };
    this.replies.send(response, await this.toolgate.runs.erase(principal, { by, reason }));
  }

  @Post('erasures/tenant')
  @Needs('erasure')
  @Documented('Erase the data of everyone in your tenant', { body: TENANT, responses: ERASED })
  async eraseTenant(
    @Viewer() by: Principal,
    @BodyOf(TENANT) { tenantId, reason }: { tenantId: string; reason: string },
    @Res() response: unknown,
  ) {
    if (tenantId !== by.tenantId)
      throw new BadRequestException('That is not the id of your tenant.');
    this.replies.send(response, await this.toolgate.runs.eraseTenant(tenantId, { by, reason }));
  }

  @Get('system')
  @Needs('system')
  @Documented('Say how this replica is, and how many old secrets are still believed', {
    responses: { 200: 'Its `health`, and `oldSecrets` if it is up.', ...CLOSED },
  })
  async system(@Viewer() viewer: Principal, @Res() response: unknown) {
    requireNoTenant(viewer);
    const { toolgate: health } = await this.toolgate.health();
    const oldSecrets = health.status === 'up' ? await countOldSecrets(this.runtime) : undefined;
    this.replies.send(response, { health, oldSecrets } satisfies SystemStatus);
  }

  @Post('system/revoke-old-secrets')
  @Needs('system')
  @Documented('Finish a rotation of the secret', {
    body: REASON,
    responses: { 200: 'The number `revoked`, and the new `publicKey`.', ...CLOSED },
  })
  async revoke(
    @Viewer() by: Principal,
    @BodyOf(REASON) { reason }: { reason: string },
    @Res() response: unknown,
  ) {
    requireNoTenant(by);
    this.replies.send(response, await this.toolgate.revokeOldSecrets({ by, reason }));
  }
}
