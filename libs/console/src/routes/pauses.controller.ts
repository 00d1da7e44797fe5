import { Controller, Get, Post, Res } from '@nestjs/common';
import { Controls, type Pause, type Principal } from '#core';
import { Toolgate } from '#standalone';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { Pauses } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, REASON, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const SCOPE: Fields = {
  toolName: { type: 'string', description: 'Leave it out for every write.' },
  tenantId: {
    type: 'string',
    description: 'Leave it out for your own tenant or, if you have none, for all.',
  },
  ...REASON,
};
const REFUSALS = {
  403: 'You lack the permission, or it is beyond your tenant.',
  404: 'No tool that writes has that name.',
};

type Scope = { toolName?: string; tenantId?: string; reason: string };

/** The reason for a pause of all tenants may be about another one. */
function forViewer({ tenantId }: Principal, pause: Pause): Pause {
  return tenantId === undefined || pause.tenantId !== undefined
    ? pause
    : { ...pause, reason: undefined };
}

@Controller()
export class ToolgatePausesController {
  constructor(
    private readonly controls: Controls,
    private readonly toolgate: Toolgate,
    private readonly replies: Replies,
  ) {}

  @Get('pauses')
  @Needs('pause')
  @Documented('List the pauses that cover your tenant', {
    responses: { 200: 'The pauses, oldest first, and the tools that write.', 403: REFUSALS[403] },
  })
  async list(@Viewer() viewer: Principal, @Res() response: unknown) {
    const pauses = await this.controls.list({ tenantId: viewer.tenantId });
    const { tools } = (await this.toolgate.runtime.application()).registry;
    const toolNames = [...tools.values()].flatMap(({ name, writes }) => (writes ? name : []));
    const items = pauses.map((pause) => forViewer(viewer, pause));
    this.replies.send(response, { items, toolNames: toolNames.sort() } satisfies Pauses);
  }

  @Post('pause')
  @Needs('pause')
  @Documented('Stop writes on every replica', {
    body: SCOPE,
    responses: { 200: 'The pause. No write that it covers starts from now on.', ...REFUSALS },
  })
  async pause(@Viewer() by: Principal, @BodyOf(SCOPE) scope: Scope, @Res() response: unknown) {
    this.replies.send(response, await this.controls.pause({ ...scope, by }));
  }

  @Post('unpause')
  @Needs('pause')
  @Documented('Lift a pause', {
    body: SCOPE,
    responses: {
      200: 'The pauses that still cover some of the same writes.',
      ...REFUSALS,
      409: 'A wider pause is what covers these writes.',
    },
  })
  async unpause(@Viewer() by: Principal, @BodyOf(SCOPE) scope: Scope, @Res() response: unknown) {
    const left = await this.controls.unpause({ ...scope, by });
    this.replies.send(response, { items: left.map((pause) => forViewer(by, pause)) });
  }
}
