import type { IncomingMessage } from 'node:http';
import {
  All,
  Controller,
  ForbiddenException,
  Inject,
  Injectable,
  Req,
  Res,
  UnauthorizedException,
  UseGuards,
  type CanActivate,
  type DynamicModule,
  type MiddlewareConsumer,
  type NestModule,
  type OnApplicationBootstrap,
  type Type,
} from '@nestjs/common';
import { ConfigurationException, currentScope, toPrincipal } from '#core';
import { Callers, takeOver, type HttpResponse } from '#nest';
import { Toolgate } from '#standalone';
import { bearerChallenge } from './challenge.js';
import { openEndpoint, type Endpoint } from './endpoint.js';
import { problemsOf, type RouteSettings } from './options.js';

/** Express hands over Node's own request, and Fastify wraps it. */
type PlatformRequest = IncomingMessage & { raw?: IncomingMessage; body?: unknown };

/** The controller for one route, its middleware, and the provider that checks its set-up. */
export function routeFor(settings: RouteSettings): Omit<DynamicModule, 'module'> {
  // A request-scoped guard makes the controller request-scoped too, which would skip its hooks.
  @Injectable()
  class McpRoute implements OnApplicationBootstrap {
    endpoint!: Endpoint;

    constructor(
      @Inject(Toolgate) private readonly toolgate: Toolgate,
      @Inject(Callers) private readonly callers: Callers,
    ) {}

    async onApplicationBootstrap(): Promise<void> {
      const problems = problemsOf(settings, this.callers.configured);
      if (problems.length > 0) throw new ConfigurationException(problems);
      this.endpoint = await openEndpoint(this.toolgate.runtime, settings);
    }
  }

  @Controller(settings.path ?? 'mcp')
  @UseGuards(...((settings.guards ?? []) as CanActivate[]))
  class McpController {
    constructor(@Inject(McpRoute) private readonly route: McpRoute) {}

    @All()
    async handle(@Req() request: PlatformRequest, @Res() response: HttpResponse) {
      const { endpoint } = this.route;
      const refusal = endpoint.refusalOf(request.headers);
      if (refusal) throw new ForbiddenException(refusal);
      const caller = await currentScope()?.principal?.();
      if (!caller) throw new UnauthorizedException();
      const principal = toPrincipal(caller);
      await endpoint.serve(principal, request.raw ?? request, takeOver(response), request.body);
    }
  }

  class McpChallenge implements NestModule {
    configure(consumer: MiddlewareConsumer): void {
      consumer.apply(bearerChallenge(settings.resourceMetadataUrl)).forRoutes(McpController);
    }
  }

  // A global module's middleware runs first, and so sees the refusals of the application's own.
  const imports = [...((settings.imports ?? []) as Type[]), { module: McpChallenge, global: true }];
  return { imports, controllers: [McpController], providers: [McpRoute] };
}
