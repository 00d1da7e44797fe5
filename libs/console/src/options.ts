import type { CanActivate, ModuleMetadata, Type } from '@nestjs/common';
import { ConfigurationException, type ConfigurationProblem } from '#core';
import { AREA_PERMISSIONS } from './access/areas.js';
import type { ConsoleArea } from './api-types.js';

/** A guard's class, or an instance. */
export type Guard = Type<CanActivate> | CanActivate;

/** The options of `ToolgateConsoleModule.forRoot`. */
export interface ToolgateConsoleOptions {
  /** The application's own authentication. They run before `principal` is asked who this is. */
  readonly guards: readonly Guard[];
  /** The modules that export what the guards inject. */
  readonly imports?: ModuleMetadata['imports'];
  /** Where the page is, after any global prefix: `toolgate`. The routes are under `<path>/api`. */
  readonly path?: string;
  /**
   * How the page signs its requests: `'cookie'`. With `'bearer'` it asks for a token, and the page
   * itself, which holds no data, is served without `guards`.
   */
  readonly auth?: 'cookie' | 'bearer';
  /**
   * With cookies: where a viewer who is not signed in is sent, such as `/login`. The page itself is
   * then served without `guards`, and returns to the link that was opened.
   */
  readonly signInUrl?: string;
  /** Applied to the page's controller, such as the `Public()` that a global guard looks for. */
  readonly pageDecorators?: readonly ClassDecorator[];
  /** What a principal needs for each area, in place of one such as `toolgate.runs.read`. */
  readonly permissions?: Partial<Record<ConsoleArea, string>>;
  /** Other origins whose pages may call the routes, such as `https://admin.example.com`. */
  readonly trustedOrigins?: readonly string[];
}

const AREAS = Object.keys(AREA_PERMISSIONS) as ConsoleArea[];

/** Nest would pass over a class that is no guard, and leave the routes open. */
const isGuard = (guard: Guard | undefined) =>
  typeof (typeof guard === 'function' ? guard.prototype : guard)?.canActivate === 'function';

/** The options, checked and with their defaults. */
export class ConsoleSettings {
  readonly path: string;
  readonly auth: 'cookie' | 'bearer';
  readonly signInUrl: string | undefined;
  readonly permissions: ReadonlyMap<ConsoleArea, string>;
  readonly trustedOrigins: readonly string[];

  constructor({
    guards,
    path = 'toolgate',
    auth = 'cookie',
    signInUrl,
    permissions = {},
    trustedOrigins = [],
  }: Partial<ToolgateConsoleOptions> = {}) {
    this.path = path.replaceAll(/^\/|\/$/g, '');
    this.auth = auth;
    this.signInUrl = signInUrl;
    this.permissions = new Map(
      AREAS.map((area) => [area, permissions[area] ?? AREA_PERMISSIONS[area]]),
    );
    this.trustedOrigins = trustedOrigins;

    const problems: ConfigurationProblem[] = [];
    const demand = (holds: boolean, option: string, problem: string, remedy: string) =>
      holds || problems.push({ where: `ToolgateConsoleModule's ${option}`, problem, remedy });
    demand(
      Array.isArray(guards) && guards.length > 0 && guards.every(isGuard),
      'guards',
      'The console needs at least one guard, and each must have a canActivate method.',
      'Pass the guard that signs your users in, even if it is global: guards: [AuthGuard].',
    );
    demand(
      /^[\w.~-]+(\/[\w.~-]+)*$/.test(this.path),
      'path',
      'It must be a plain path, without parameters.',
      "Use one such as 'admin/toolgate'.",
    );
    demand(
      auth === 'cookie' || auth === 'bearer',
      'auth',
      'It is unknown.',
      "Use 'cookie' or 'bearer'.",
    );
    demand(
      signInUrl === undefined || (auth === 'cookie' && /^(\/|https?:\/\/)/.test(signInUrl)),
      'signInUrl',
      "It must be a path or an http(s) URL, and is only for auth: 'cookie'.",
      "Use one such as '/login'.",
    );
    demand(
      Object.keys(permissions).every((area) => this.permissions.get(area as ConsoleArea)),
      'permissions',
      'It names an unknown area, or an empty permission.',
      `The areas are ${AREAS.join(', ')}.`,
    );
    demand(
      trustedOrigins.every((origin) => URL.canParse(origin) && new URL(origin).origin === origin),
      'trustedOrigins',
      'Each must be an origin, without a path or a trailing slash.',
      "Write it as 'https://admin.example.com'.",
    );
    if (problems.length > 0) throw new ConfigurationException(problems);
  }
}
