import { Inject, Injectable } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, type AbstractHttpAdapter } from '@nestjs/core';
import type { IncomingMessage } from 'node:http';
import { ChatSettings } from '../options.js';
import { JSON_TYPE } from './browser.guard.js';

interface ExpressAdapter extends AbstractHttpAdapter {
  useBodyParser(type: 'text', rawBody: boolean, options: object): unknown;
}

interface FastifyRoute {
  readonly method: string | string[];
  readonly url: string;
  bodyLimit?: number;
}

interface Fastify {
  addHook(name: 'onRoute', hook: (route: FastifyRoute) => void): unknown;
}

/**
 * Gives the route that takes messages a body limit of its own, and leaves the others' alone. The
 * client posts its whole history, so under Express's 100 kB a chat would end when it got long.
 */
@Injectable()
export class BodyLimit {
  constructor(
    @Inject(ChatSettings) private readonly settings: ChatSettings,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(HttpAdapterHost) host: HttpAdapterHost,
  ) {
    // No hook runs before Nest adds its own parsers. A testing module gets its adapter later.
    if (host.httpAdapter) this.apply(host.httpAdapter);
    else host.init$.subscribe(() => this.apply(host.httpAdapter));
  }

  private apply(adapter: AbstractHttpAdapter | undefined): void {
    const limit = this.settings.maxBodyBytes;
    if (adapter?.getType() === 'fastify') {
      adapter.getInstance<Fastify>().addHook('onRoute', (route) => {
        if (route.method === 'POST' && this.isRoute(route.url)) route.bodyLimit = limit;
      });
    } else if (adapter?.getType() === 'express') {
      const isMessage = ({ method, url = '', headers }: IncomingMessage) =>
        method === 'POST' && JSON_TYPE.test(headers['content-type'] ?? '') && this.isRoute(url);
      // It is read as text: if Nest found a JSON parser here, it would add none for other routes.
      (adapter as ExpressAdapter).useBodyParser('text', false, { limit, type: isMessage });
      adapter.use((request: IncomingMessage & { body?: unknown }, _: unknown, next: () => void) => {
        if (typeof request.body === 'string' && isMessage(request))
          request.body = parse(request.body);
        next();
      });
    }
  }

  /** With the global prefix, which may have parameters, or excluded from it. */
  private isRoute(url: string): boolean {
    const segmentsOf = (path: string) => path.toLowerCase().split('/').filter(Boolean);
    const given = segmentsOf(url.split('?')[0]!);
    const { path } = this.settings;
    return [path, `${this.config.getGlobalPrefix()}/${path}`]
      .map(segmentsOf)
      .some(
        (route) =>
          route.length === given.length &&
          route.every((segment, index) => segment === given[index] || segment.startsWith(':')),
      );
  }
}

/** The route refuses a request that has no body, and says what it expects. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
