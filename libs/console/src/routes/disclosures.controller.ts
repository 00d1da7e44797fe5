import { Controller, Param, Post, Res } from '@nestjs/common';
import { DISCLOSE_PERMISSION, Evidence, type Principal } from '#core';
import { Needs, Viewer } from '../access/viewer.guard.js';
import { Documented } from '../http/documented.js';
import { BodyOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const DISCLOSURE: Fields = {
  call: { type: 'integer', required: true, description: "The call's position in its run, from 0." },
  input: { description: 'Your own copy of its input, if the run has been pruned.' },
};

/** Gives out one call's input, for an auditor to verify. */
@Controller()
export class ToolgateDisclosuresController {
  constructor(
    private readonly evidence: Evidence,
    private readonly replies: Replies,
  ) {}

  @Post('runs/:workflowRunId/disclosures')
  @Needs('disclose')
  @Documented("Disclose one call's input, and have that recorded", {
    body: DISCLOSURE,
    responses: {
      200: 'The disclosure, for `toolgate evidence verify --disclosure`.',
      403: 'You lack the permission for this area.',
      404: 'Your tenant has no such run.',
      409: 'The evidence has no digest of that call, or `input` is not what it stands for.',
      410: 'The run has been pruned, so `input` is needed.',
    },
  })
  async disclose(
    @Viewer() { id, tenantId }: Principal,
    @Param('workflowRunId') workflowRunId: string,
    @BodyOf(DISCLOSURE) body: { call: number; input?: unknown },
    @Res() response: unknown,
  ) {
    // The area's permission has been checked, and the application may have given it another name.
    const by = { id, tenantId, permissions: [DISCLOSE_PERMISSION] };
    this.replies.send(response, await this.evidence.disclose(workflowRunId, { ...body, by }));
  }
}
