import {
  ForbiddenException,
  Inject,
  Injectable,
  UnsupportedMediaTypeException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { isFromTrustedOrigin } from '#nest';
import { ChatSettings } from '../options.js';
import type { HttpRequest } from './request.js';

export const JSON_TYPE = /^application\/json\s*(;|$)/i;

/** Keeps other sites from using a customer's cookies, whatever the application's CORS settings. */
@Injectable()
export class BrowserGuard implements CanActivate {
  constructor(
    @Inject(ChatSettings) private readonly settings: ChatSettings,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
  ) {}

  canActivate(context: ExecutionContext): boolean {
    const http = context.switchToHttp();
    const request = http.getRequest<HttpRequest>();
    this.host.httpAdapter.setHeader(http.getResponse(), 'cache-control', 'no-store');
    this.host.httpAdapter.setHeader(http.getResponse(), 'x-content-type-options', 'nosniff');
    if (!isFromTrustedOrigin(request.headers, this.settings.trustedOrigins)) {
      throw new ForbiddenException(
        "The request came from another origin, which is not in the chat's trustedOrigins.",
      );
    }
    // A form can post to any site, but never as JSON.
    const type = request.headers['content-type'];
    if (request.method === 'POST' && type !== undefined && !JSON_TYPE.test(type))
      throw new UnsupportedMediaTypeException('The body must be application/json.');
    return true;
  }
}
