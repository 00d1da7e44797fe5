import {
  ForbiddenException,
  Injectable,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { isFromTrustedOrigin } from '#nest';
import { Replies } from '../http/replies.js';
import { requestOf } from '../http/request.js';
import { ConsoleSettings } from '../options.js';

const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
};

/** Refuses nothing. It is the first guard, so that refusals get these headers too. */
@Injectable()
export class SafeHeadersGuard implements CanActivate {
  constructor(private readonly replies: Replies) {}

  canActivate(context: ExecutionContext): boolean {
    this.replies.setHeaders(context.switchToHttp().getResponse(), HEADERS);
    return true;
  }
}

/** Keeps other sites from using a viewer's cookies, whatever the application's CORS settings. */
@Injectable()
export class SameOriginGuard implements CanActivate {
  constructor(private readonly settings: ConsoleSettings) {}

  canActivate(context: ExecutionContext): boolean {
    if (isFromTrustedOrigin(requestOf(context).headers, this.settings.trustedOrigins)) return true;
    throw new ForbiddenException({
      statusCode: 403,
      reason: 'cross-site',
      message:
        "The request came from another origin, which is not in the console's trustedOrigins.",
    });
  }
}
