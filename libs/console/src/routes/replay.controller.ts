import { PassThrough } from 'node:stream';
import {
  ConflictException,
  Controller,
  BadRequestException,
  createParamDecorator,
  Get,
  Post,
  Res,
  StreamableFile,
} from '@nestjs/common';
import {
  ConfigurationException,
  loggable,
  type PolicyConfiguration,
  type Principal,
  type ReplayOptions,
} from '#core';
import { disconnectSignal } from '#nest';
import { Toolgate } from '#standalone';
import { Needs, Viewer } from '../access/viewer.guard.js';
import type { ReplayLine, RunningPolicy } from '../api-types.js';
import { Documented } from '../http/documented.js';
import { BodyOf, type Fields } from '../http/input.js';
import { Replies } from '../http/replies.js';

const REPLAY: Fields = {
  policy: {
    type: 'object',
    description: 'A PolicyConfiguration to try. The default is the running policy.',
  },
  from: { type: 'string', description: 'Decisions made at or after this ISO date or time.' },
  to: { type: 'string', description: 'Decisions made before this ISO date or time.' },
};
const CLOSED = { 403: 'You lack the permission for this area.' };
const MAX_LISTED = 200;
const PROGRESS_MS = 250;

const Disconnect = createParamDecorator((_, context) => disconnectSignal(context));

/** Tries a policy on the stored calls of the viewer's tenant. */
@Controller()
export class ToolgateReplayController {
  /** A replay takes its CPU from the application, so each tenant gets one at a time. */
  private readonly busy = new Set<string | undefined>();

  constructor(
    private readonly toolgate: Toolgate,
    private readonly replies: Replies,
  ) {}

  @Get('replay')
  @Needs('replay')
  @Documented('Get the running policy, as the start of a candidate', {
    responses: { 200: 'Its configuration, unless it is code.', ...CLOSED },
  })
  async running(@Res() response: unknown) {
    const { allowlists } = (await this.toolgate.runtime.application()).policy;
    const running = { configuration: allowlists?.configuration };
    this.replies.send(response, running satisfies RunningPolicy);
  }

  @Post('replay')
  @Needs('replay')
  @Documented("Replay your tenant's calls under a policy, and change nothing", {
    body: REPLAY,
    responses: {
      200: 'JSON Lines: some with `progress`, then one with `report` or `error`.',
      400: 'The policy or a date is not valid.',
      ...CLOSED,
      409: 'Your tenant has a replay under way.',
    },
  })
  async replay(
    @Viewer() { tenantId }: Principal,
    @BodyOf(REPLAY) body: Pick<ReplayOptions, 'from' | 'to'> & { policy?: PolicyConfiguration },
    @Disconnect() signal: AbortSignal | undefined,
    @Res() response: unknown,
  ) {
    if (this.busy.has(tenantId))
      throw new ConflictException(
        'A replay is under way for your tenant. Try again when it has ended.',
      );
    const lines = new PassThrough();
    let sentAt: number | undefined;
    // The response starts with its first line, so that a bad candidate still gets its 400.
    const send = (line: ReplayLine) => {
      if (sentAt === undefined)
        this.replies.send(response, new StreamableFile(lines, { type: 'application/x-ndjson' }));
      sentAt = performance.now();
      lines.write(`${JSON.stringify(line)}\n`);
    };

    this.busy.add(tenantId);
    try {
      const report = await this.toolgate.replay({
        ...body,
        tenantId: tenantId ?? null,
        maxListed: MAX_LISTED,
        signal,
        onProgress(progress) {
          const isDue = sentAt === undefined || performance.now() - sentAt >= PROGRESS_MS;
          if (isDue && !lines.writableNeedDrain) send({ progress });
        },
      });
      send({ report });
    } catch (error) {
      if (signal?.aborted) return;
      if (sentAt === undefined)
        throw error instanceof ConfigurationException ? badCandidate(error) : error;
      this.toolgate.runtime.logger.error(`A replay failed: ${loggable(error)}`);
      send({ error: "The replay failed part of the way. The application's log says why." });
    } finally {
      this.busy.delete(tenantId);
      lines.end();
    }
  }
}

function badCandidate({ problems }: ConfigurationException): BadRequestException {
  return new BadRequestException(
    problems.map(({ where, problem, remedy }) => `${where}: ${problem} ${remedy}`).join(' '),
  );
}
