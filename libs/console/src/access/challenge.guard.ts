import {
  Inject,
  Injectable,
  mixin,
  type CanActivate,
  type ExecutionContext,
  type Type,
} from '@nestjs/common';
import { Runs, RunStateException } from '#core';
import { requestOf } from '../http/request.js';
import type { Guard } from '../options.js';

export const CHALLENGE_HEADER = 'Toolgate-Challenge';

const bearers = new WeakSet<object>();

/** Whether `ChallengeGuard` found this run's token on the request. */
export const bearsChallenge = (request: object) => bearers.has(request);

/** Checks the challenge token, if there is one. */
@Injectable()
export class ChallengeGuard implements CanActivate {
  constructor(private readonly runs: Runs) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = requestOf(context);
    const challenge = request.headers[CHALLENGE_HEADER.toLowerCase()];
    if (!challenge) return true;
    const runId = await this.runs.verifyChallenge(String(challenge));
    if (!runId || runId !== request.params.workflowRunId) throw new RunStateException('not-found');
    bearers.add(request);
    return true;
  }
}

/** A guard that the bearer of a challenge token does not have to pass. A class must be provided. */
export function unlessChallenged(guard: Guard): Guard {
  const ask = (inner: CanActivate, context: ExecutionContext) =>
    bearsChallenge(requestOf(context)) || inner.canActivate(context);
  if (typeof guard !== 'function') return { canActivate: (context) => ask(guard, context) };

  class UnlessChallenged implements CanActivate {
    constructor(@Inject(guard as Type) private readonly inner: CanActivate) {}

    canActivate(context: ExecutionContext) {
      return ask(this.inner, context);
    }
  }
  return mixin(UnlessChallenged);
}
