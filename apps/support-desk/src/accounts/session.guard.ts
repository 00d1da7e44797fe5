import {
  Injectable,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Request } from 'express';
import type { Principal } from 'toolgate';
import { findAccount } from './demo-accounts.js';

export type SignedInRequest = Request & { user: Principal };

/** Stands in for the application's real authentication: it believes the cookie. */
@Injectable()
export class SessionGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    const account = findAccount(request.headers.cookie?.match(/\bdemo_account=([\w-]+)/)?.[1]);
    if (!account) throw new UnauthorizedException('Choose a demo account on the shop page, at /.');
    request.user = account;
    return true;
  }
}
