import {
  ForbiddenException,
  Inject,
  Injectable,
  UnsupportedMediaTypeException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { ChatSettings } from '../options.js';
import type { HttpRequest } from './platform.js';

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
    if (!this.isTrusted(request)) {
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

  private isTrusted({ headers }: HttpRequest): boolean {
    const { origin, host, 'sec-fetch-site': site } = headers;
    if (origin && this.settings.trustedOrigins.includes(origin)) return true;
    if (site) return site === 'same-origin' || site === 'none';
    // Browsers leave that header out over plain HTTP, but name the origin of any cross-site call.
    return origin === undefined || (URL.canParse(origin) && new URL(origin).host === host);
  }
}
