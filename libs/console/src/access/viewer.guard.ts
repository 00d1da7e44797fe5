import {
  createParamDecorator,
  ForbiddenException,
  Injectable,
  SetMetadata,
  UnauthorizedException,
  type CanActivate,
  type ExecutionContext,
} from '@nestjs/common';
import type { Principal } from '#core';
import { Callers } from '#nest';
import type { ConsoleArea } from '../api-types.js';
import { requestOf } from '../http/request.js';
import { ConsoleSettings } from '../options.js';

const AREA = Symbol.for('toolgate.console.area');
const viewers = new WeakMap<object, Principal>();

export const viewerOf = (request: object): Principal => viewers.get(request)!;

/** The principal that `ViewerGuard` found. */
export const Viewer = createParamDecorator((_, context) => viewerOf(requestOf(context)));

/** Closes a route to those without the area's permission. */
export const Needs = (area: ConsoleArea) => SetMetadata(AREA, area);

/** Runs after the application's guards, and lets nobody in whom `principal` does not know. */
@Injectable()
export class ViewerGuard implements CanActivate {
  constructor(
    private readonly callers: Callers,
    private readonly settings: ConsoleSettings,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const viewer = await this.callers.principalOf(context);
    if (!viewer) throw new UnauthorizedException();
    const needed = this.settings.permissions.get(Reflect.getMetadata(AREA, context.getHandler()));
    if (needed && !viewer.permissions.includes(needed)) {
      const message = `This needs the permission ${needed}.`;
      throw new ForbiddenException({ statusCode: 403, reason: 'missing-permission', message });
    }
    viewers.set(requestOf(context), viewer);
    return true;
  }
}
