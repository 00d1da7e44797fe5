import { Controller, Get, Res } from '@nestjs/common';
import { pausedToolsOf, type LimitUseQuery, type Principal } from '#core';
import { Toolgate } from '#standalone';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { ConsoleCatalogue } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { QueryOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const SUBJECTS: Fields = {
  principalId: { type: 'string', description: 'Adds the limits that are counted per principal.' },
  key: { type: 'string', description: 'Adds those that are counted per key, for this one.' },
};
const CLOSED = { 403: 'You lack the permission for this area.' };

@Controller()
export class ToolgateToolsController {
  constructor(
    private readonly toolgate: Toolgate,
    private readonly replies: Replies,
  ) {}

  @Get('catalogue')
  @Needs('catalogue')
  @Documented('List the tools and operations', {
    responses: { 200: 'The catalogue, and what is `paused` in your tenant.', ...CLOSED },
  })
  async catalogue(@Viewer() { tenantId }: Principal, @Res() response: unknown) {
    const catalogue = await this.toolgate.catalogue();
    const paused = await pausedToolsOf(await this.toolgate.runtime.start(), catalogue, tenantId);
    this.replies.send(response, { ...catalogue, paused } satisfies ConsoleCatalogue);
  }

  // What someone has used gives away their amounts, which neither the catalogue nor Runs shows.
  @Get('limits')
  @Needs('usage')
  @Documented('Say how much of each limit is used in your tenant', {
    query: SUBJECTS,
    responses: { 200: 'The use of each limit, as `items`.', ...CLOSED },
  })
  async limits(
    @Viewer() { tenantId }: Principal,
    @QueryOf(SUBJECTS) subjects: LimitUseQuery,
    @Res() response: unknown,
  ) {
    this.replies.send(response, { items: await this.toolgate.limitUse({ ...subjects, tenantId }) });
  }
}
